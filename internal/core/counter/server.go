package counter

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/sqlgen"
)

// inspectionLife is how long one inspection serves while the server's
// fingerprint stays the same. It spares a stream of reservations the catalogue.
const inspectionLife = time.Second

// A Probe is the part of a server that every transaction reads.
type Probe struct {
	Now         int64  `db:"now_ms"`
	Fingerprint string `db:"fingerprint"`
	Copy        string `db:"copy"` // as in Inspection, if the query read it
}

// An Inspection is what a server says of itself and of id_generator.
type Inspection struct {
	Server  string `db:"server"`
	Copy    string `db:"copy"` // differs between the table and a loaded dump of it
	Boot    string `db:"boot"`
	Cluster string // Galera's identity, if any

	Writes   bool `db:"writes"`    // a commit leaves the server's memory before it is acknowledged
	Flushes  bool `db:"flushes"`   // and reaches the disk
	SyncsLog bool `db:"syncs_log"` // so does the binary log, which crash recovery goes by
	ReadOnly bool `db:"read_only"`

	Storage   string `db:"storage"`
	CrashSafe bool   `db:"crash_safe"`
	Keyed     bool   `db:"keyed"`
	Wide      bool   `db:"wide"` // max_id has 64 bits
}

// Identity returns a name that changes whenever acknowledged commits may have
// been lost, and otherwise stays the same.
func (i Inspection) Identity() string {
	switch {
	case i.Cluster != "":
		return "galera:" + i.Cluster // every node has every commit
	case i.Flushes && i.SyncsLog:
		return i.Server + "/" + i.Copy
	default:
		return i.Server + "/" + i.Copy + "/" + i.Boot // any restart may follow a power cut
	}
}

// Refusal says why IDs reserved here could be issued twice, or returns nil.
func (i Inspection) Refusal(d sqlgen.Dialect) error {
	remedy := func(mysql, postgres, sqlite string) string {
		return map[sqlgen.Dialect]string{sqlgen.MySQL: mysql, sqlgen.MariaDB: mysql, sqlgen.Postgres: postgres, sqlgen.SQLite: sqlite}[d]
	}
	const addKey = "run ALTER TABLE id_generator ADD PRIMARY KEY (biz_tag)"
	switch {
	case i.ReadOnly:
		return fmt.Errorf("%w: %w, like a replica; connect to the primary", allot.ErrUnsafe, sqltx.ErrWrongServer)
	case !i.CrashSafe:
		return fmt.Errorf("%w: id_generator is %s, which can lose a counter in a crash; %s", allot.ErrUnsafe, i.Storage,
			remedy("run ALTER TABLE id_generator ENGINE = InnoDB", "run ALTER TABLE id_generator SET LOGGED", "use journal_mode=WAL or DELETE"))
	case !i.Keyed:
		return fmt.Errorf("%w: id_generator has no primary key; %s", allot.ErrUnsafe,
			remedy(addKey, addKey, "rebuild the table with biz_tag as its primary key"))
	case !i.Wide:
		return fmt.Errorf("%w: id_generator.max_id is not a BIGINT, so the counter could be clamped or rounded; %s", allot.ErrUnsafe,
			remedy("run ALTER TABLE id_generator MODIFY max_id BIGINT NOT NULL", "run ALTER TABLE id_generator ALTER max_id TYPE BIGINT", "rebuild the table with max_id BIGINT"))
	case !i.Writes:
		return fmt.Errorf("%w: with innodb_flush_log_at_trx_commit = 0 a crash loses commits, even the jump that should follow it; set it to 1", allot.ErrUnsafe)
	case i.Cluster != "" && !i.Flushes:
		return fmt.Errorf("%w: a crash of this whole Galera cluster would lose commits and leave no trace; set innodb_flush_log_at_trx_commit = 1 on every node", allot.ErrUnsafe)
	}
	return nil
}

// Inspect asks the server about itself, and does not judge the answer.
func Inspect(ctx context.Context, tx *sqltx.Tx, d sqlgen.Dialect) (Inspection, error) {
	var i Inspection
	if err := tx.Get(ctx, &i, d.Inspect()); err != nil {
		return i, err
	}
	if !d.IsMySQL() {
		return i, nil
	}
	var status []struct {
		Name  string `db:"Variable_name"`
		Value string `db:"Value"`
	}
	if err := tx.Select(ctx, &status, sqlgen.GaleraCluster); err != nil {
		return i, err
	}
	if len(status) > 0 && strings.Trim(status[0].Value, "0-") != "" {
		i.Cluster = status[0].Value
	}
	return i, nil
}

// A sighting is a server that passed inspection.
type sighting struct {
	fingerprint, copy, identity string
	at                          time.Time
}

func (s *sighting) covers(p Probe, life time.Duration) bool {
	return s.fingerprint == p.Fingerprint && (p.Copy == "" || p.Copy == s.copy) && time.Since(s.at) < life
}

// view names the server behind a probe, or refuses it. It inspects the server
// unless it did so less than life ago.
func (s *Store) view(ctx context.Context, tx *sqltx.Tx, p Probe, life time.Duration) (View, error) {
	if seen := s.seen.Load(); seen != nil && seen.covers(p, life) {
		return View{Server: seen.identity, Now: p.Now}, nil
	}
	i, err := Inspect(ctx, tx, s.Dialect)
	if err == nil {
		err = i.Refusal(s.Dialect)
	}
	if err != nil {
		return View{}, err
	}
	s.seen.Store(&sighting{p.Fingerprint, i.Copy, i.Identity(), time.Now()})
	return View{Server: i.Identity(), Now: p.Now}, nil
}

// ViewOf is [Store.View] for a transaction that has read its probe already.
func (s *Store) ViewOf(ctx context.Context, tx *sqltx.Tx, p Probe) (View, error) {
	return s.view(ctx, tx, p, inspectionLife)
}

func (s *Store) sightedLately() bool { return time.Since(s.seen.Load().at) < inspectionLife }

// Sighted is [Store.ViewOf] with no I/O. It fails unless the probe is of the
// server that was inspected last, and lately.
func (s *Store) Sighted(p Probe) (View, bool) {
	seen := s.seen.Load()
	return View{Server: seen.identity, Now: p.Now}, seen.covers(p, inspectionLife)
}

// View returns where and when tx runs, or refuses the server.
func (s *Store) View(ctx context.Context, tx *sqltx.Tx) (View, error) {
	return s.probe(ctx, tx, inspectionLife)
}

func (s *Store) probe(ctx context.Context, tx *sqltx.Tx, life time.Duration) (View, error) {
	var p Probe
	if err := tx.Get(ctx, &p, s.Dialect.Probe()); err != nil {
		return View{}, err
	}
	return s.view(ctx, tx, p, life)
}
