// Package opaque turns sequential IDs into public ones that outsiders cannot
// order, count or predict, and back again. Nothing is stored: the mapping is a
// keyed permutation, FF1 from NIST SP 800-38G, with the tag as its tweak.
//
// A [Prefixed] codec writes texts such as ord_…, which catch typing mistakes and
// survive a change of key. An [ID] is an int64 that takes that form by itself in
// JSON and URLs. Use these unless a public ID has to be a short number.
//
// A [Codec] writes short numbers. Every value in its range decodes to some ID, and
// after a change of key, tag or width an old public ID decodes, without an error,
// to another one.
//
// Neither is access control: check that the caller may see the row.
package opaque

import (
	"cmp"
	"fmt"

	"github.com/allot/allot"
)

const maxTagBytes = 256

// Config sets the width of IDs, private and public alike. Set one field at most.
// The zero value is 63 bits, which holds every positive int64.
type Config struct {
	// Digits, from 6 to 18, allows IDs from 1 to 10^Digits − 1.
	Digits int
	// Bits, from 20 to 63, allows IDs from 1 to 2^Bits − 1.
	Bits int
}

// A Codec maps the IDs of one tag to public IDs and back. It is safe for
// concurrent use, and cheap enough to make for each request.
type Codec struct {
	ff1    ff1
	digits int // 0 if the width is in bits
}

// New returns the codec for a tag. The tag is up to 256 bytes, and letter case
// matters. Its errors wrap [allot.ErrInvalid].
func New(key Key, tag string, cfg Config) (*Codec, error) {
	switch {
	case key.encrypt == nil:
		return nil, fmt.Errorf("%w: no key; make one with opaque.ParseKey or opaque.NewKey", allot.ErrInvalid)
	case len(tag) > maxTagBytes:
		return nil, fmt.Errorf("%w: the tag is longer than %d bytes", allot.ErrInvalid, maxTagBytes)
	case cfg.Digits != 0 && cfg.Bits != 0:
		return nil, fmt.Errorf("%w: set digits or bits, not both", allot.ErrInvalid)
	case cfg.Digits != 0 && (cfg.Digits < 6 || cfg.Digits > 18):
		return nil, fmt.Errorf("%w: digits is %d; it must be from 6 to 18", allot.ErrInvalid, cfg.Digits)
	case cfg.Bits != 0 && (cfg.Bits < 20 || cfg.Bits > 63):
		return nil, fmt.Errorf("%w: bits is %d; it must be from 20 to 63", allot.ErrInvalid, cfg.Bits)
	case cfg.Digits != 0:
		return &Codec{ff1: newFF1(key, tag, 10, cfg.Digits), digits: cfg.Digits}, nil
	}
	return &Codec{ff1: newFF1(key, tag, 2, cmp.Or(cfg.Bits, 63))}, nil
}

// Max returns the largest ID, private or public. Make it the tag's limit, so that
// no ID is issued that cannot be encoded.
func (c *Codec) Max() int64 { return int64(c.ff1.size() - 1) }

// Encode returns the public ID for id. Both lie between 1 and [Codec.Max]; any
// other id is an [allot.ErrInvalid].
//
// FF1 turns exactly one id into 0, which is not a valid ID. That id is encrypted a
// second time, and so gets the public ID that 0 would have had.
func (c *Codec) Encode(id int64) (int64, error) {
	if err := c.check(id); err != nil {
		return 0, err
	}
	public := c.ff1.encrypt(uint64(id))
	if public == 0 {
		public = c.ff1.encrypt(0)
	}
	return int64(public), nil
}

// Decode undoes [Codec.Encode]. A value outside 1 to [Codec.Max] is an
// [allot.ErrInvalid]; every other value decodes, whether or not it was issued.
func (c *Codec) Decode(public int64) (int64, error) {
	if err := c.check(public); err != nil {
		return 0, err
	}
	id := c.ff1.decrypt(uint64(public))
	if id == 0 {
		id = c.ff1.decrypt(0)
	}
	return int64(id), nil
}

func (c *Codec) check(n int64) error {
	if n < 1 || n > c.Max() {
		return fmt.Errorf("%w: %d is outside this width's range, 1 to %d", allot.ErrInvalid, n, c.Max())
	}
	return nil
}
