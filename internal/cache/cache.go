// Package cache keeps results between runs, each under a digest of all that it was made from.
//
// A cache never fails and never changes a result: an entry that is missing, cut short or written by
// another build is a miss. Runs may share a folder. An entry is encrypted with its own key, so the
// Secrets of a render can be read only by someone who has its source.
package cache

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	// maxAge is how long an entry is kept. One that is still wanted then costs a single miss.
	maxAge = 14 * 24 * time.Hour
	// trimEvery keeps the folder from being listed on every run.
	trimEvery = 24 * time.Hour
)

// Dir gives the folder for all that ngxproof keeps: $NGXPROOF_CACHE, or else one in the user's cache.
func Dir() string {
	if dir := os.Getenv("NGXPROOF_CACHE"); dir != "" {
		return dir
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return filepath.Join(os.TempDir(), fmt.Sprint("ngxproof-", os.Getuid()))
	}
	return filepath.Join(dir, "ngxproof")
}

// A Key is a digest of inputs.
type Key [sha256.Size]byte

// KeyOf digests plain data.
func KeyOf(inputs ...any) Key {
	h := sha256.New()
	if err := json.NewEncoder(h).Encode(inputs); err != nil {
		panic("cache: an input is not plain data: " + err.Error())
	}
	return Key(h.Sum(nil))
}

// A Store is a folder of entries. The nil Store keeps nothing.
type Store struct {
	dir     string
	build   Key
	prepare sync.Once
}

// Open gives the store in a folder, which is made when it is first written to.
func Open(dir string) *Store {
	program, err := os.Executable()
	if err != nil {
		return nil
	}
	info, err := os.Stat(program)
	if err != nil {
		return nil
	}
	return &Store{dir: filepath.Join(dir, "results"), build: KeyOf(info.Size(), info.ModTime().UnixNano())}
}

// Get gives the entry of a key, and reports whether there is one.
func Get[T any](s *Store, key Key) (value T, ok bool) {
	if s == nil {
		return value, false
	}
	file, box := s.entry(key)
	data, err := os.ReadFile(file)
	if err == nil {
		data, err = box.Open(data[:0], nil, data, nil)
	}
	ok = err == nil && gob.NewDecoder(bytes.NewReader(data)).Decode(&value) == nil
	return value, ok
}

// Put stores an entry, if the folder can be written.
func Put[T any](s *Store, key Key, value T) {
	var data bytes.Buffer
	if s == nil || gob.NewEncoder(&data).Encode(value) != nil {
		return
	}
	s.prepare.Do(s.trim)
	file, box := s.entry(key)
	// Not synced: after a crash, an entry that is not whole fails to decrypt.
	pending, err := os.CreateTemp(s.dir, "pending")
	if err != nil {
		return
	}
	_, err = pending.Write(box.Seal(nil, nil, data.Bytes(), nil))
	if pending.Close() != nil || err != nil || os.Rename(pending.Name(), file) != nil {
		_ = os.Remove(pending.Name())
	}
}

func (s *Store) entry(key Key) (file string, box cipher.AEAD) {
	secret := sha256.Sum256(append(s.build[:], key[:]...))
	name := sha256.Sum256(secret[:])
	block, _ := aes.NewCipher(secret[:]) // Neither can fail with a key of this size.
	box, _ = cipher.NewGCMWithRandomNonce(block)
	return filepath.Join(s.dir, hex.EncodeToString(name[:])), box
}

// trim makes the folder, and removes old entries from it.
func (s *Store) trim() {
	stamp := filepath.Join(s.dir, "trimmed")
	if info, err := os.Stat(stamp); err == nil && time.Since(info.ModTime()) < trimEvery {
		return
	}
	if os.MkdirAll(s.dir, 0o700) != nil || os.WriteFile(stamp, nil, 0o600) != nil {
		return
	}
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > maxAge {
			_ = os.Remove(filepath.Join(s.dir, entry.Name()))
		}
	}
}
