package opaque

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/allot/allot"
)

// maxKeys is how many key numbers one character of a prefixed ID can name.
const maxKeys = len(alphabet)

// A Ring holds up to 32 keys, numbered from 0 to 31. One of them encodes, and all
// of them decode. Like a [Key], it shows no secret when it is printed.
type Ring struct {
	keys    [maxKeys]Key
	current int
}

// NewRing returns a ring of the keys, in which the one numbered current encodes.
func NewRing(keys map[int]Key, current int) (Ring, error) {
	r := Ring{current: current}
	for number, key := range keys {
		if number < 0 || number >= maxKeys || key.encrypt == nil {
			return Ring{}, fmt.Errorf("%w: key %d needs a number from 0 to %d, and a value from opaque.ParseKey or opaque.NewKey", allot.ErrInvalid, number, maxKeys-1)
		}
		r.keys[number] = key
	}
	if _, ok := r.Key(current); !ok {
		return Ring{}, fmt.Errorf("%w: the ring has no key to encode with; give one that is not on standby", allot.ErrInvalid)
	}
	return r, nil
}

// ParseRing reads keys that are separated by commas or lines, each written
// NUMBER:HEX as in [ParseKey]. A key with no number is key 0, so one bare key is a
// ring. The highest number encodes, unless ":standby" follows its key:
//
//	HEX
//	HEX,1:HEX:standby
//	HEX,1:HEX
//
// No error quotes any of s.
func ParseRing(s string) (Ring, error) {
	keys, current := map[int]Key{}, -1
	entries := strings.FieldsFunc(s, func(r rune) bool { return r == ',' || r == '\n' || r == '\r' })
	for i, entry := range entries {
		fields := strings.Split(strings.Trim(entry, keyPadding), ":")
		standby := len(fields) > 1 && strings.EqualFold(strings.TrimSpace(fields[len(fields)-1]), "standby")
		if standby {
			fields = fields[:len(fields)-1]
		}
		switch {
		case len(fields) == 1 && fields[0] == "":
			continue
		case len(fields) == 1:
			fields = []string{"0", fields[0]}
		}
		number, err := strconv.Atoi(strings.TrimSpace(fields[0]))
		if err != nil || len(fields) != 2 || number < 0 || number >= maxKeys {
			return Ring{}, fmt.Errorf("%w: entry %d of the key ring is not NUMBER:HEX with a number from 0 to %d", allot.ErrInvalid, i+1, maxKeys-1)
		}
		if _, twice := keys[number]; twice {
			return Ring{}, fmt.Errorf("%w: the ring has key %d twice; give each new key the next number, as in OLD,1:NEW", allot.ErrInvalid, number)
		}
		if keys[number], err = ParseKey(fields[1]); err != nil {
			return Ring{}, fmt.Errorf("key %d: %w", number, err)
		}
		if !standby {
			current = max(current, number)
		}
	}
	if len(keys) == 0 {
		return Ring{}, fmt.Errorf("%w: the key ring is empty; make a key with: openssl rand -hex 32", allot.ErrInvalid)
	}
	return NewRing(keys, current)
}

// Key returns the key of a number, if the ring has it. The public IDs of a [Codec]
// do not name their key, so keep theirs as key 0.
func (r Ring) Key(number int) (key Key, ok bool) {
	if number >= 0 && number < maxKeys {
		key = r.keys[number]
	}
	return key, key.encrypt != nil
}
