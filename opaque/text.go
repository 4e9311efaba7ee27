package opaque

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/allot/allot"
)

// Users store the text form and the decimal form for good, so neither may ever change.

// alphabet is Crockford's base 32, which leaves out I, L, O and U.
const alphabet = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"

func (c *Codec) textLength() int { return (bits.Len64(uint64(c.Max())) + 4) / 5 }

// EncodeText returns the public ID for id in Crockford's base 32: upper case, most
// significant first, and as long as [Codec.Max] needs, which is 8 characters for
// 12 digits and 13 for 63 bits.
func (c *Codec) EncodeText(id int64) (string, error) {
	public, err := c.Encode(id)
	if err != nil {
		return "", err
	}
	var buf [13]byte
	text := buf[:c.textLength()]
	for i := len(text) - 1; i >= 0; i-- {
		text[i] = alphabet[public&31]
		public >>= 5
	}
	return string(text), nil
}

// DecodeText undoes [Codec.EncodeText]. It ignores letter case and surrounding
// space, and reads O as 0 and I or L as 1. Any other spelling is an
// [allot.ErrInvalid]. Compare decoded IDs, not texts.
func (c *Codec) DecodeText(s string) (int64, error) {
	s = strings.TrimSpace(s)
	if len(s) != c.textLength() {
		return 0, fmt.Errorf("%w: %.24q is not %d letters and digits long", allot.ErrInvalid, s, c.textLength())
	}
	var public int64
	for i := range len(s) {
		n := symbolValue(s[i])
		if n < 0 {
			return 0, fmt.Errorf("%w: %q may hold only digits and the letters A to Z, except U", allot.ErrInvalid, s)
		}
		// Checked before the shift, which could otherwise drop high bits.
		if public > (c.Max()-n)>>5 {
			return 0, fmt.Errorf("%w: %q is too large for this width", allot.ErrInvalid, s)
		}
		public = public<<5 | n
	}
	return c.Decode(public)
}

// symbolValue returns -1 for a byte that is not a symbol.
func symbolValue(b byte) int64 {
	switch b = upper(b); b {
	case 'O':
		return 0
	case 'I', 'L':
		return 1
	}
	return int64(strings.IndexByte(alphabet, b))
}

func upper(b byte) byte {
	if 'a' <= b && b <= 'z' {
		return b - ('a' - 'A')
	}
	return b
}

// EncodeDecimal returns the public ID for id in decimal, padded with zeros to
// [Config.Digits] if that is set.
func (c *Codec) EncodeDecimal(id int64) (string, error) {
	public, err := c.Encode(id)
	if err != nil {
		return "", err
	}
	s := strconv.FormatInt(public, 10)
	return strings.Repeat("0", max(c.digits-len(s), 0)) + s, nil
}

// DecodeDecimal undoes [Codec.EncodeDecimal]. It ignores surrounding space, and
// takes the number either with all of its leading zeros, or with none, as an integer
// column returns it. Any other spelling is an [allot.ErrInvalid].
func (c *Codec) DecodeDecimal(s string) (int64, error) {
	s = strings.TrimSpace(s)
	public, err := strconv.ParseUint(s, 10, 63)
	if err != nil {
		return 0, fmt.Errorf("%w: %.24q is not a whole number from 1 to %d, in digits only", allot.ErrInvalid, s, c.Max())
	}
	if public != 0 && s[0] == '0' && len(s) != c.digits {
		return 0, fmt.Errorf("%w: %.24q has the wrong number of leading zeros; check the width", allot.ErrInvalid, s)
	}
	return c.Decode(int64(public))
}
