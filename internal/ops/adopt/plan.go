package adopt

import (
	"context"
	"strings"

	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// A Plan is what [Mover.Begin] and [Mover.Finish] would do to one table. The
// scripts hold the statements that need DDL rights, and are empty once those have run.
type Plan struct {
	Table     string `json:"table"`
	Column    string `json:"column"`
	Tag       string `json:"tag"`
	TagExists bool   `json:"tag_exists"`
	Highest   int64  `json:"highest_id,string"`
	Fence     int64  `json:"fence,string"`

	// AllotBelow is whether Allot takes the IDs under the fence.
	AllotBelow bool `json:"allot_below"`

	Capacity  int64  `json:"capacity,string"` // the highest ID that the columns and the tag allow
	Narrowest string `json:"narrowest_column"`

	// Notes say what the application will notice, and what is already wrong with the
	// table. Most notes are about the server, so they repeat from one table to the next.
	Notes []string `json:"notes"`

	BeginSQL  string `json:"begin_sql"`
	FinishSQL string `json:"finish_sql"`
}

// Prepare works out the adoption of tables. It changes nothing, and works before
// Allot's tables exist.
func Prepare(ctx context.Context, r *sqltx.Runner, requests ...Request) ([]Plan, error) {
	moves, err := loadPlans(ctx, reader{Runner: r}, requests, loadPlan)
	if err != nil {
		return nil, err
	}
	common, err := serverNotes(ctx, r)
	if err != nil {
		return nil, err
	}
	var plans []Plan
	for _, m := range moves {
		p := Plan{
			Table: m.Table.String(), Column: m.Column, Tag: m.Tag, TagExists: m.row.Tag != "",
			Highest: m.highestUsed(), Fence: m.Fence, AllotBelow: m.d.IsMySQL(),
			Capacity: m.capacity(), Narrowest: m.key.narrowest.String(), Notes: common,
			BeginSQL: ddlScript(m.d, append(m.recordStatements(), m.fenceDDL()...)), FinishSQL: m.finishChange().script(m.d),
		}
		problem, remedy, err := m.sequenceBehind(ctx, r)
		if err != nil {
			return nil, err
		}
		if problem != "" {
			p.Notes = append([]string{"In table " + p.Table + ", " + problem + "; " + remedy}, common...)
		}
		plans = append(plans, p)
	}
	return plans, nil
}

// loadPlans is [loadAll] for plan and begin. It also refuses two unfinished tables
// with the same tag.
func loadPlans(ctx context.Context, r reader, requests []Request, load loader) ([]*move, error) {
	moves, err := loadAll(ctx, r, requests, load)
	if err != nil {
		return nil, err
	}
	var earlier []Adoption
	for _, m := range moves {
		if m.Stage == Finished {
			continue
		}
		if err := m.checkTagIsFree(earlier); err != nil {
			return nil, err
		}
		earlier = append(earlier, m.Adoption)
	}
	return moves, nil
}

// serverNotes says what begin and finish do to the application on this server.
func serverNotes(ctx context.Context, r *sqltx.Runner) ([]string, error) {
	const order = "From begin on, ORDER BY id is no longer the order of insertion."
	switch r.Dialect {
	case sqltext.Postgres:
		return []string{order, "No transaction of the application fails. While begin or finish waits for a table, statements on it pause for up to 0.3 s at a time."}, nil
	case sqltext.MariaDB:
		return []string{order, "No transaction of the application fails: begin and finish take a table's lock only at a moment when no transaction holds it."}, nil
	}
	var version string
	var seesLocks bool
	err := r.DoUserTable(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) error {
		if err := tx.Get(ctx, &seesLocks, selectSeesLocks); err != nil {
			seesLocks = false // the user lacks the grant
		}
		return tx.Get(ctx, &version, sqltext.ServerVersion)
	})
	const fails = "MySQL fails a transaction with error 1213 if it has read a table and writes to it while DDL waits for that table. "
	notes := []string{order, fails + "Begin and finish wait until no such transaction is open, so only one that starts in the next few milliseconds can fail. The script below does not check for that, and waits for its lock for up to 1 s."}
	if !seesLocks {
		notes[1] = fails + "This user cannot see who holds a table, so each attempt waits for a few milliseconds, and on a busy table some transactions will fail. " +
			"To spare them, grant SELECT on performance_schema.metadata_locks, and enable the instrument wait/lock/metadata/sql/mdl."
	}
	if strings.HasPrefix(version, "5.") {
		notes = append(notes, "MySQL 5.7 forgets AUTO_INCREMENT at a restart, which takes the fence down unless an old writer has put a row above it. Run begin again after a restart.")
	}
	return notes, err
}
