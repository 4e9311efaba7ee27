package history

import (
	"context"
	"fmt"
	"strings"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/problem"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// A Server is what a database server says of itself and of id_generator.
type Server struct {
	// Fingerprint is a text that is cheap to select, and that changes whenever any field
	// below may have. A process inspects the server again when it sees a new one.
	Fingerprint string `db:"fingerprint"`

	Identity
	Aurora bool   `db:"aurora"` // Aurora keeps its name through a failover
	File   string `db:"file"`   // SQLite's, unless it is in memory

	WritesCommits  bool `db:"writes"`    // a commit leaves the server's memory before it is acknowledged
	FlushesCommits bool `db:"flushes"`   // and reaches the disk
	SyncsBinlog    bool `db:"syncs_log"` // so does the binary log, which crash recovery goes by
	ReadOnly       bool `db:"read_only"`

	Storage          string `db:"storage"`
	CrashSafe        bool   `db:"crash_safe"`
	HasPrimaryKey    bool   `db:"keyed"`
	HasBigintCounter bool   `db:"wide"`     // max_id has 64 bits
	IntegerColumns   string `db:"integers"` // the table's integer columns, between commas
	Migrated         int    `db:"migrated"` // is read only so that the query fails on an old schema

	mysql bool
}

// lossy reports whether a power cut can take commits from the server.
func (s Server) lossy() bool { return !s.FlushesCommits || !s.SyncsBinlog }

// Refusal says why IDs reserved here could be issued twice, or returns nil.
func (s Server) Refusal(d sqltext.Dialect) error {
	remedy := func(mysql, postgres, sqlite string) string {
		return map[sqltext.Dialect]string{sqltext.MySQL: mysql, sqltext.MariaDB: mysql, sqltext.Postgres: postgres, sqltext.SQLite: sqlite}[d]
	}
	unsafe := func(cause, remedy string) error {
		return &problem.Error{Kind: allot.ErrUnsafe, Cause: cause, Remedy: remedy}
	}
	const addKey = "run ALTER TABLE id_generator ADD PRIMARY KEY (biz_tag)"
	switch {
	case s.ReadOnly:
		return fmt.Errorf("%w: %w, like a replica; connect to the primary", allot.ErrUnsafe, sqltx.ErrWrongServer)
	case !s.CrashSafe:
		return unsafe("id_generator is "+s.Storage+", which can lose a counter in a crash",
			remedy("run ALTER TABLE id_generator ENGINE = InnoDB", "run ALTER TABLE id_generator SET LOGGED", "use journal_mode=WAL or DELETE"))
	case !s.HasPrimaryKey:
		return unsafe("id_generator has no primary key",
			remedy(addKey, addKey, "rebuild the table with biz_tag as its primary key"))
	case !s.HasBigintCounter:
		return unsafe("id_generator.max_id is not a BIGINT, so the counter could be clamped or rounded",
			remedy("run ALTER TABLE id_generator MODIFY max_id BIGINT NOT NULL", "run ALTER TABLE id_generator ALTER max_id TYPE BIGINT", "rebuild the table with max_id BIGINT"))
	case !s.WritesCommits:
		return unsafe("with innodb_flush_log_at_trx_commit = 0 any crash of the server loses commits", "set it to 1")
	case s.Cluster != "" && !s.FlushesCommits:
		return unsafe("a crash of this whole Galera cluster would lose commits and leave no trace", "set innodb_flush_log_at_trx_commit = 1 on every node")
	}
	return nil
}

// inspect asks the server about itself, and does not judge the answer.
func inspect(ctx context.Context, tx *sqltx.Tx, d sqltext.Dialect) (Server, error) {
	s := Server{mysql: d.IsMySQL()}
	err := tx.Get(ctx, &s, d.Inspect())
	return s, explainAliases(err)
}

func explainAliases(err error) error {
	if err != nil && strings.Contains(err.Error(), "missing destination name") {
		return fmt.Errorf("%w: the DSN has columnsWithAlias, which renames every column; use allocator.Open with a DSN that lacks it", allot.ErrInvalid)
	}
	return err
}
