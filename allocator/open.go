package allocator

import (
	"context"

	"github.com/allot/allot/internal/dsn"
)

// Open returns an allocator with a small connection pool of its own.
//
// The connection string is any that the allot command takes, such as
// "postgres://app:secret@db/shop", or the driver's own form. With an empty
// driver name, the string chooses among the drivers that the program imports.
//
// It fails with [allot.ErrInvalid] if the string or the login is wrong, with
// [allot.ErrSchema] if the migrations have not run, and with [allot.ErrUnsafe]
// if the server or the table could not keep IDs unique.
func Open(ctx context.Context, driver, dataSourceName string, cfg Config) (*Allocator, error) {
	target, err := dsn.Parse(driver, dataSourceName)
	if err != nil {
		return nil, err
	}
	db, err := target.Open(ctx)
	if err != nil {
		return nil, err
	}
	return start(ctx, db, poolSize, db.Close, cfg)
}
