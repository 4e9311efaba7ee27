package opaque

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/allot/allot"
)

// Users store prefixed IDs for good, so this layout must never change. After the prefix
// comes the body, which is 20 digits of base 32:
//
//	ord_ 0    1rge6y5vt98te   etpb   7y
//	     key  public ID       MAC    checksum
//
// The key is a number in the ring. The public ID is that of a 63-bit [Codec]. The MAC has
// 20 bits, and ties the public ID to the key, the tag and the prefix.
const (
	publicAt   = 1
	macAt      = publicAt + 13
	checksumAt = macAt + 4
	bodyLength = checksumAt + 2

	// The checksum makes the body, read as one number, a multiple of this prime. A wrong
	// character changes that number by d × 32^i, and a swap by d × (32^i − 32^j), with
	// 0 < |d| < 32. The prime divides neither, for any two places in the body.
	checksumPrime = 1021

	lowerAlphabet = "0123456789abcdefghjkmnpqrstvwxyz"
)

var validPrefix = regexp.MustCompile(`^[a-z]([a-z0-9_]{0,22}[a-z0-9])?$`)

// A Prefixed maps the IDs of one tag to texts such as ord_01rge6y5vt98teetpb7y, and
// back. Unlike a [Codec] it notices mistakes, and its key can be rotated. It holds
// every positive int64, and is safe for concurrent use.
type Prefixed struct {
	prefix  string // with its underscore
	current int
	keys    [maxKeys]*prefixedKey
}

// A prefixedKey is one key of the ring, set up for a tag and a prefix.
type prefixedKey struct {
	codec *Codec
	mac   func(public uint64) uint64 // a func, so that printing cannot show its secret
}

// NewPrefixed returns the codec for a tag. The prefix is up to 24 letters, digits and
// inner underscores, starting with a letter; it is written in lower case. Its errors
// wrap [allot.ErrInvalid].
func NewPrefixed(ring Ring, tag, prefix string) (*Prefixed, error) {
	prefix = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(prefix)), "_")
	if !validPrefix.MatchString(prefix) {
		// The message does not quote the prefix, which may be the key, given by mistake.
		return nil, fmt.Errorf("%w: a prefix is a letter and then up to 23 letters, digits or inner underscores, as in ord or sk_test", allot.ErrInvalid)
	}
	if _, ok := ring.Key(ring.current); !ok {
		return nil, fmt.Errorf("%w: no key; make a ring with opaque.ParseRing or opaque.NewRing", allot.ErrInvalid)
	}
	p := &Prefixed{prefix: prefix + "_", current: ring.current}
	for number := range maxKeys {
		if key, ok := ring.Key(number); ok {
			codec, err := New(key, tag, Config{})
			if err != nil {
				return nil, err
			}
			p.keys[number] = &prefixedKey{codec, newMAC(key, prefix+"\x00"+tag)}
		}
	}
	return p, nil
}

// newMAC returns the first 20 bits of the CBC-MAC of two blocks: a hash of the
// context, and the public ID. FF1 makes MACs under the same key, whose input always
// starts with the byte 1. This input starts with 0xFF, so it can never equal one of those.
func newMAC(key Key, context string) func(public uint64) uint64 {
	first := sha256.Sum256([]byte(context))
	first[0] = 0xFF
	key.encrypt(first[:16], first[:16])
	hi, lo := binary.BigEndian.Uint64(first[:]), binary.BigEndian.Uint64(first[8:])
	return func(public uint64) uint64 {
		buf := scratch.Get().(*block)
		binary.BigEndian.PutUint64(buf[:], hi)
		binary.BigEndian.PutUint64(buf[8:], lo^public)
		key.encrypt(buf[:], buf[:])
		mac := binary.BigEndian.Uint64(buf[:]) >> (64 - 5*(checksumAt-macAt))
		scratch.Put(buf)
		return mac
	}
}

// Encode returns the public text of id under the ring's current key. An id below 1
// is an [allot.ErrInvalid].
func (p *Prefixed) Encode(id int64) (string, error) {
	key := p.keys[p.current]
	public, err := key.codec.Encode(id)
	if err != nil {
		return "", err
	}
	mac := key.mac(uint64(public))
	var body [bodyLength]byte
	body[0] = lowerAlphabet[p.current]
	putBase32(body[publicAt:macAt], uint64(public))
	putBase32(body[macAt:checksumAt], mac)
	putBase32(body[checksumAt:], checksum(uint64(p.current), uint64(public), mac))
	return p.prefix + string(body[:]), nil
}

// Decode undoes [Prefixed.Encode], under any key of the ring. It ignores letter case
// and surrounding space.
//
// It always fails, with [allot.ErrInvalid], for another prefix, a key that is not in
// the ring, one wrong, missing or extra character, or two that have changed places.
// Any other text that the ring did not write for this tag fails too, except for one in a million.
func (p *Prefixed) Decode(s string) (int64, error) {
	s = strings.TrimSpace(s)
	refuse := func(problem string, args ...any) (int64, error) {
		return 0, fmt.Errorf("%w: public ID %.48q %s", allot.ErrInvalid, s, fmt.Sprintf(problem, args...))
	}
	if len(s) < len(p.prefix) || !strings.EqualFold(s[:len(p.prefix)], p.prefix) {
		return refuse("does not start with %s", p.prefix)
	}
	text := s[len(p.prefix):]
	if len(text) != bodyLength {
		return refuse("needs %d letters and digits after %s; check that it is complete", bodyLength, p.prefix)
	}
	var body [bodyLength]byte
	for i := range body {
		digit := strings.IndexByte(alphabet, upper(text[i]))
		if digit < 0 {
			return refuse("may hold only digits and letters, and never i, l, o or u; check it for a typing mistake")
		}
		body[i] = byte(digit)
	}
	number, public, mac := readDigits(body[:publicAt]), readDigits(body[publicAt:macAt]), readDigits(body[macAt:checksumAt])
	key := p.keys[number]
	switch {
	// 13 digits hold 65 bits, so the first of them must leave its top two clear.
	case body[publicAt] > math.MaxInt64>>60 || checksum(number, public, mac) != readDigits(body[checksumAt:]):
		return refuse("fails its checksum; check it for a typing mistake")
	case key == nil:
		return refuse("was made with key %d, which is not in the ring", number)
	case key.mac(public) != mac:
		return refuse("was not made for this tag and prefix with this ring's key %d", number)
	}
	return key.codec.Decode(int64(public))
}

// checksum returns the last field, which makes the whole body a multiple of the prime.
func checksum(keyNumber, public, mac uint64) uint64 {
	// The place value of each field, modulo the prime.
	const (
		keyPlace    = 1 << (5 * (bodyLength - publicAt)) % checksumPrime
		publicPlace = 1 << (5 * (bodyLength - macAt)) % checksumPrime
		macPlace    = 1 << (5 * (bodyLength - checksumAt)) % checksumPrime
	)
	sum := keyNumber*keyPlace + public%checksumPrime*publicPlace + mac*macPlace
	return (checksumPrime - sum%checksumPrime) % checksumPrime
}

// putBase32 fills text with n, most significant digit first.
func putBase32(text []byte, n uint64) {
	for i := len(text) - 1; i >= 0; i-- {
		text[i] = lowerAlphabet[n&31]
		n >>= 5
	}
}

// readDigits returns the number whose base-32 digits, from 0 to 31, are given.
func readDigits(digits []byte) (n uint64) {
	for _, digit := range digits {
		n = n<<5 | uint64(digit)
	}
	return n
}
