package sqltx

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"regexp"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/jmoiron/sqlx/reflectx"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
)

var mysqlVersion = regexp.MustCompile(`^\d+\.\d+\.\d+`)

// unsupportedServers speak MySQL's or PostgreSQL's protocol, but store and replicate data
// in their own ways, so Allot could not tell when they lose a commit.
var unsupportedServers = []struct{ inVersion, name string }{
	{"TiDB", "TiDB"}, {"OceanBase", "OceanBase"}, {"Vitess", "Vitess"}, {"PlanetScale", "PlanetScale's Vitess"}, {"-TDDL-", "PolarDB-X"},
	{"-YB-", "YugabyteDB"}, {"CockroachDB", "CockroachDB"}, {"Redshift", "Redshift"}, {"Greenplum", "Greenplum"}, {"openGauss", "openGauss"},
}

// Detect finds the dialect of db, and refuses a server that Allot does not run on.
func Detect(ctx context.Context, db *sql.DB) (sqltext.Dialect, error) {
	d, version, err := identify(ctx, db)
	for _, other := range unsupportedServers {
		if strings.Contains(version, other.inVersion) {
			return "", fmt.Errorf("%w: the server is %s, whose failovers Allot cannot detect; keep Allot's tables in MySQL, MariaDB, PostgreSQL or SQLite, and use the IDs in any database",
				allot.ErrInvalid, other.name)
		}
	}
	return d, err
}

// identify finds the dialect that db speaks, which is all that reading another
// system's tables needs, and the server's version.
func identify(ctx context.Context, db *sql.DB) (_ sqltext.Dialect, version string, _ error) {
	rows, err := Column[string](ctx, db, sqltext.ServerVersion)
	switch version = strings.Join(rows, " "); {
	case err != nil && (strings.Contains(err.Error(), "no such function") || sqlerr.Classify(sqltext.SQLite, err) == sqlerr.Locked):
		return sqltext.SQLite, version, nil
	case err != nil:
		return "", version, ConnectionError(err)
	case strings.HasPrefix(version, "PostgreSQL"):
		return sqltext.Postgres, version, nil
	case strings.Contains(version, "MariaDB"):
		return sqltext.MariaDB, version, nil
	case mysqlVersion.MatchString(version):
		return sqltext.MySQL, version, nil
	}
	return "", version, fmt.Errorf("%w: the server says it is %q; Allot runs on MySQL, MariaDB, PostgreSQL and SQLite", allot.ErrInvalid, version)
}

// A Beginner is a *sql.DB or a *sql.Conn.
type Beginner interface {
	BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
}

// Column reads one column, or rows into structs, on a connection of the application's,
// and leaves nothing behind on it. That is why it uses a transaction. With autocommit
// off, a bare SELECT would leave a snapshot and a metadata lock. Behind a pooler, it
// would leave a prepared statement on some other client's server connection.
func Column[T any](ctx context.Context, db Beginner, query string) ([]T, error) {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }()
	stmt, err := sqlx.PreparexContext(ctx, &sqlx.Tx{Tx: tx, Mapper: reflectx.NewMapper("db")}, withUniqueComment(query))
	if err != nil {
		return nil, err
	}
	defer stmt.Close()
	var values []T
	err = stmt.SelectContext(ctx, &values)
	return values, err
}

// withUniqueComment adds a random comment to a query. Drivers name a prepared statement after
// its text, and a pooler's server connection may hold that name from another client.
func withUniqueComment(query string) string { return query + " /* " + rand.Text() + " */" }
