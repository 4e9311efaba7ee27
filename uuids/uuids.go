// Package uuids makes version 7 and version 4 UUIDs with github.com/google/uuid,
// and stores them in 16 bytes: [UUID] in PostgreSQL's uuid type, [Binary] in
// MySQL's BINARY(16). Both are text in JSON, and both work as GORM primary keys.
package uuids

import (
	"database/sql/driver"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/allot/allot"
)

// A UUID is sent to a database as text. A uuid column on PostgreSQL or MariaDB stores
// that in 16 bytes, and SQLite stores the text. It converts to and from [Binary] and
// uuid.UUID. For a column that may be NULL, use a pointer.
type UUID [16]byte

// NewV7 returns a UUID that starts with the time, so that new rows land at the end
// of an index. Within one process they rise.
func NewV7() UUID { return UUID(uuid.Must(uuid.NewV7())) } // crypto/rand does not fail

// NewV4 returns a random UUID, which does not show when it was made.
func NewV4() UUID { return UUID(uuid.New()) }

// Parse reads a UUID in either letter case: with hyphens, without any, in braces
// or as a urn:uuid. It ignores surrounding space. Its errors wrap [allot.ErrInvalid].
func Parse(s string) (UUID, error) {
	s = strings.TrimSpace(s)
	// uuid.Parse alone would take any two characters for braces.
	if uuid.Validate(s) != nil {
		return UUID{}, fmt.Errorf("%w: %.48q is not a UUID, which is 32 hex digits in groups of 8-4-4-4-12", allot.ErrInvalid, s)
	}
	u, err := uuid.Parse(s)
	return UUID(u), err
}

// Time returns when a version 7 UUID was made, to the millisecond, in UTC. Any
// other version is an [allot.ErrInvalid].
func (u UUID) Time() (time.Time, error) {
	id := uuid.UUID(u)
	if id.Version() != 7 || id.Variant() != uuid.RFC4122 {
		return time.Time{}, fmt.Errorf("%w: %s is not a version 7 UUID", allot.ErrInvalid, u)
	}
	return time.Unix(id.Time().UnixTime()).UTC(), nil
}

// String returns u in lower case, with hyphens.
func (u UUID) String() string { return uuid.UUID(u).String() }

// MarshalText returns the same text as String.
func (u UUID) MarshalText() ([]byte, error) { return uuid.UUID(u).MarshalText() }

// UnmarshalText reads what [Parse] reads.
func (u *UUID) UnmarshalText(text []byte) error {
	parsed, err := Parse(string(text))
	if err == nil {
		*u = parsed
	}
	return err
}

// Value implements [driver.Valuer].
func (u UUID) Value() (driver.Value, error) { return u.String(), nil }

// Scan reads 16 bytes or text. NULL is an error.
func (u *UUID) Scan(src any) error {
	var data []byte
	switch src := src.(type) {
	case []byte:
		data = src
	case string:
		data = []byte(src)
	default:
		return fmt.Errorf("%w: cannot read %T as a UUID; for a column that may be NULL, use a pointer", allot.ErrInvalid, src)
	}
	if len(data) == len(u) {
		*u = UUID(data)
		return nil
	}
	return u.UnmarshalText(data)
}

// GormDataType names the column type for GORM's migrator.
func (UUID) GormDataType() string { return "uuid" }
