package opaque

import (
	"database/sql/driver"
	"fmt"

	"github.com/allot/allot"
)

// A Kind says what an [ID] identifies. It is an empty struct of the application's,
// whose method returns a codec that the application has made at start-up.
type Kind interface{ Codec() *Prefixed }

// An ID is the int64 key of one kind of row. It is the plain integer in SQL, and its
// public text in JSON, in URLs and when printed. IDs of two kinds are different
// types, so one cannot be passed for the other:
//
//	type orderKind struct{}
//
//	func (orderKind) Codec() *opaque.Prefixed { return orderIDs }
//
//	type OrderID = opaque.ID[orderKind]
//
// Zero means "no ID". It is null in JSON, and has no text.
type ID[K Kind] int64

func codecOf[K Kind]() (*Prefixed, error) {
	var kind K
	if codec := kind.Codec(); codec != nil {
		return codec, nil
	}
	return nil, fmt.Errorf("%w: %T has no codec yet; set it from opaque.NewPrefixed before any ID is read or written", allot.ErrInvalid, kind)
}

// Parse reads a public text, as [Prefixed.Decode] does.
func Parse[K Kind](s string) (ID[K], error) {
	codec, err := codecOf[K]()
	if err != nil {
		return 0, err
	}
	id, err := codec.Decode(s)
	return ID[K](id), err
}

func (id ID[K]) text() (string, error) {
	codec, err := codecOf[K]()
	if err != nil {
		return "", err
	}
	return codec.Encode(int64(id))
}

// String returns the public text. If there is none, because the ID is not positive or
// its kind has no codec, it returns "<invalid ID>" and never the integer.
func (id ID[K]) String() string {
	text, err := id.text()
	if err != nil {
		return "<invalid ID>"
	}
	return text
}

// MarshalText returns the public text.
func (id ID[K]) MarshalText() ([]byte, error) {
	text, err := id.text()
	return []byte(text), err
}

// MarshalJSON returns the public text as a string, or null for zero.
func (id ID[K]) MarshalJSON() ([]byte, error) {
	if id == 0 {
		return []byte("null"), nil
	}
	text, err := id.text()
	return []byte(`"` + text + `"`), err
}

// UnmarshalText reads a public text. It refuses a bare integer, also in JSON. It also
// refuses an empty text: some ORMs ignore a zero ID in a query, and would match every row.
func (id *ID[K]) UnmarshalText(text []byte) error { return id.UnmarshalParam(string(text)) }

// UnmarshalParam is [ID.UnmarshalText] under the name that the binders of Gin and Echo
// look for. Without it, Gin would read the private integer from a URL.
func (id *ID[K]) UnmarshalParam(text string) error {
	parsed, err := Parse[K](text)
	if err == nil {
		*id = parsed
	}
	return err
}

// Value returns the integer, for SQL. Drivers scan into an ID as into any int64.
func (id ID[K]) Value() (driver.Value, error) { return int64(id), nil }
