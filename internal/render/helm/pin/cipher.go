package pin

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/blowfish" //nolint:staticcheck // bcrypt is made of it.
)

// bcryptCost is the least that bcrypt allows: a millisecond, where Sprig's 10 takes sixty.
const bcryptCost = 4

// bcrypt gives a hash that the password verifies against. The bcrypt library takes no salt from its caller.
func (s Source) bcrypt(function, password string) string {
	key, salt := append([]byte(password), 0), s.bytes(function, 16)
	c, _ := blowfish.NewSaltedCipher(key, salt) // The key is not empty.
	for range 1 << bcryptCost {
		blowfish.ExpandKey(key, c)
		blowfish.ExpandKey(salt, c)
	}
	sum := []byte("OrpheanBeholderScryDoubt")
	for block := range slices.Chunk(sum, blowfish.BlockSize) {
		for range 64 {
			c.Encrypt(block, block)
		}
	}
	encoding := base64.NewEncoding("./" + letters[26:] + letters[:26] + digits).WithPadding(base64.NoPadding)
	return fmt.Sprintf("$2a$%02d$%s%s", bcryptCost, encoding.EncodeToString(salt), encoding.EncodeToString(sum[:23]))
}

func (s Source) htpasswd(user, password string) string {
	if strings.Contains(user, ":") {
		return "invalid username: " + user
	}
	return user + ":" + s.bcrypt("htpasswd", password)
}

// encryptAES gives what Sprig's decryptAES reads: an IV, and then AES-256-CBC with PKCS #7 padding.
func (s Source) encryptAES(password, plain string) string {
	if plain == "" {
		return ""
	}
	key := make([]byte, 32)
	copy(key, password)
	block, _ := aes.NewCipher(key) // The size is right.
	padding := aes.BlockSize - len(plain)%aes.BlockSize
	iv, text := s.bytes("encryptAES", aes.BlockSize), append([]byte(plain), bytes.Repeat([]byte{byte(padding)}, padding)...)
	cipher.NewCBCEncrypter(block, iv).CryptBlocks(text, text)
	return base64.StdEncoding.EncodeToString(append(iv, text...))
}
