// Package image pulls a container image and unpacks it into a folder, with no container engine.
//
// An image is untrusted. Nothing is written outside its folder, no device or set-id file is made, and
// its size is limited. A folder is named by the image's digest, appears whole or not at all, and never
// changes, so runs may share it. The package runs nothing of the image's.
package image

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/renameio/v2"
)

// Options say where images are kept.
type Options struct {
	Dir string
	// Offline takes the image that a reference last led to.
	Offline bool
}

// A Root is an unpacked image.
type Root struct {
	// Dir holds its files. An absolute link in it means a file of the image, and must not be followed from outside.
	Dir string
	// Name is the reference with its digest.
	Name string
	// Path is the folders in which the image looks for programs.
	Path []string
}

// Unpack gives the files of an image for Linux on this processor. It pulls with the user's Docker credentials.
func Unpack(ctx context.Context, ref string, opts Options) (*Root, error) {
	root, err := unpack(ctx, ref, opts)
	if err != nil {
		return nil, fmt.Errorf("image %s: %w", ref, err)
	}
	return root, nil
}

func unpack(ctx context.Context, ref string, opts Options) (*Root, error) {
	parsed, err := name.ParseReference(ref)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return nil, err
	}
	note := filepath.Join(dir, fmt.Sprintf("%x.json", sha256.Sum256([]byte(ref))))
	_, isPinned := parsed.(name.Digest)
	if root, ok := recall(note); ok && (isPinned || opts.Offline) {
		return root, nil
	} else if opts.Offline {
		return nil, errors.New("it has not been pulled yet: run once without --offline")
	}
	root, err := pull(ctx, parsed, dir)
	if err != nil {
		return nil, err
	}
	data, _ := json.Marshal(root) // It holds only strings.
	return root, renameio.WriteFile(note, data, 0o600)
}

// recall gives the image that a reference last led to, if its files are still there.
func recall(note string) (*Root, bool) {
	var root Root
	data, err := os.ReadFile(note)
	if err != nil || json.Unmarshal(data, &root) != nil {
		return nil, false
	}
	root.Dir = filepath.Join(filepath.Dir(note), filepath.Base(root.Dir)) // The folder may have been moved, as by a CI cache.
	_, err = os.Stat(root.Dir)
	return &root, err == nil
}

func pull(ctx context.Context, ref name.Reference, dir string) (*Root, error) {
	platform := v1.Platform{OS: "linux", Architecture: runtime.GOARCH}
	found, err := remote.Get(ref, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain), remote.WithPlatform(platform))
	if err != nil {
		return nil, err
	}
	img, err := found.Image()
	if err != nil {
		return nil, err
	}
	config, err := img.ConfigFile()
	if err != nil {
		return nil, err
	}
	if built := config.Platform(); built != nil && !built.Satisfies(platform) {
		return nil, fmt.Errorf("it is built for %s, and this machine needs %s", built, platform)
	}
	written, _, _ := strings.Cut(ref.String(), "@")
	root := &Root{Dir: filepath.Join(dir, found.Digest.Hex+"-"+runtime.GOARCH), Name: written + "@" + found.Digest.String()}
	for _, variable := range config.Config.Env {
		if folders, ok := strings.CutPrefix(variable, "PATH="); ok {
			root.Path = strings.Split(folders, ":")
		}
	}
	if _, err := os.Stat(root.Dir); err == nil {
		return root, nil
	}
	return root, install(img, root.Dir)
}

// install unpacks an image beside its folder, and then gives it that name.
func install(img v1.Image, folder string) error {
	if err := os.MkdirAll(filepath.Dir(folder), 0o700); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(folder), "tmp-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	files := mutate.Extract(img) // It applies the whiteouts, and verifies each layer's digest.
	defer files.Close()
	if err := extract(files, work); err != nil {
		return err
	}
	if err := os.Rename(work, folder); !errors.Is(err, os.ErrExist) { // Another run may have been faster.
		return err
	}
	return nil
}
