package opaque

import (
	"crypto/aes"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/allot/allot"
)

// keyPadding is what editors and shells leave around a key.
const keyPadding = "\ufeff \t\r\n\"'"

// A Key is an AES key, ready for use by any number of codecs. Printing, logging
// or marshalling it shows nothing of the key.
type Key struct {
	// Only a function holds the key, because fmt and other users of reflection cannot look inside one.
	encrypt func(dst, src []byte)
}

// NewKey makes a Key of 16, 24 or 32 random bytes, which it does not retain.
func NewKey(secret []byte) (Key, error) {
	block, err := aes.NewCipher(secret)
	if err != nil {
		return Key{}, fmt.Errorf("%w: the key has %d bytes; it needs 16, 24 or 32", allot.ErrInvalid, len(secret))
	}
	return Key{block.Encrypt}, nil
}

// ParseKey reads a key of 32, 48 or 64 hex digits, in either case. Surrounding
// space, quotes and a "0x" are ignored. No error quotes any of s.
func ParseKey(s string) (Key, error) {
	const remedy = "it must be 32, 48 or 64 hex digits; make one with: openssl rand -hex 32"
	s = strings.Trim(s, keyPadding)
	s = strings.TrimPrefix(strings.TrimPrefix(s, "0x"), "0X")
	if n := len(s); n != 32 && n != 48 && n != 64 {
		return Key{}, fmt.Errorf("%w: the key has %d characters; %s", allot.ErrInvalid, n, remedy)
	}
	secret, err := hex.DecodeString(s)
	if err != nil { // err quotes the offending character
		return Key{}, fmt.Errorf("%w: the key is not hexadecimal; %s", allot.ErrInvalid, remedy)
	}
	return NewKey(secret)
}
