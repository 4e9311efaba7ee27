// Package publicid gives the three forms of a public ID one shape, so that the
// server and the CLI can work with whichever the user chose.
package publicid

import (
	"math"

	"github.com/allot/allot/opaque"
)

// A Form is one way to write a tag's public IDs.
type Form struct {
	Encode func(id int64) (string, error)
	Decode func(public string) (int64, error)
	Max    int64 // the largest ID that Encode accepts
}

// Decimal returns the form that looks like 222916327843.
func Decimal(c *opaque.Codec) Form { return Form{c.EncodeDecimal, c.DecodeDecimal, c.Max()} }

// Base32 returns the form that looks like 6FKDJED3.
func Base32(c *opaque.Codec) Form { return Form{c.EncodeText, c.DecodeText, c.Max()} }

// Prefixed returns the form that starts with a prefix, such as ord_.
func Prefixed(p *opaque.Prefixed) Form { return Form{p.Encode, p.Decode, math.MaxInt64} }
