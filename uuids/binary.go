package uuids

import "database/sql/driver"

// Binary is a [UUID] for a BINARY(16) column on MySQL or MariaDB. Its bytes are in
// the order of the text, as with MySQL's UUID_TO_BIN(text).
type Binary UUID

// Value returns the 16 bytes as a string. GORM would take a []byte for a list of
// 16 integer keys, and Delete(&Order{}, id) would then delete other rows.
func (b Binary) Value() (driver.Value, error) { return string(b[:]), nil }

// Scan is [UUID.Scan].
func (b *Binary) Scan(src any) error { return (*UUID)(b).Scan(src) }

// String is [UUID.String].
func (b Binary) String() string { return UUID(b).String() }

// MarshalText is [UUID.MarshalText].
func (b Binary) MarshalText() ([]byte, error) { return UUID(b).MarshalText() }

// UnmarshalText is [UUID.UnmarshalText].
func (b *Binary) UnmarshalText(text []byte) error { return (*UUID)(b).UnmarshalText(text) }

// GormDataType names the column type for GORM's migrator.
func (Binary) GormDataType() string { return "binary(16)" }
