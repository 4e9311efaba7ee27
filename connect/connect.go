// Package connect opens a [sql.DB] from any connection string that the allot
// command takes: a URL such as a service finds in DATABASE_URL, a JDBC or
// SQLAlchemy URL, a driver's own form, or sqlite:PATH.
//
// It imports no driver, and uses the one for the string's database among those that
// the program imports:
//
//	import _ "github.com/go-sql-driver/mysql"
//	import _ "github.com/jackc/pgx/v5/stdlib"
//	import _ "modernc.org/sqlite"
package connect

import (
	"context"
	"database/sql"
	"errors"

	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/dsn"
)

// Open connects to a database and returns its pool, which the caller closes.
//
// If retrying cannot help, as with a malformed string, an unknown parameter or a wrong
// password, the error wraps [allot.ErrInvalid]. If the server does not answer, it
// wraps [allot.ErrUnavailable]. No error contains the password.
func Open(ctx context.Context, url string) (*sql.DB, error) {
	target, err := dsn.Parse("", url)
	if err != nil {
		return nil, err
	}
	db, err := target.Open(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := sqltx.Detect(ctx, db); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// DriverName returns the name of the driver that [Open] uses for url, such as
// "mysql", "pgx" or "sqlite". Libraries such as sqlx ask for it. It does not connect.
func DriverName(url string) (string, error) {
	target, err := dsn.Parse("", url)
	return target.Driver, err
}
