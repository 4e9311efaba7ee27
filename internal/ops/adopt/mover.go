package adopt

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// lockPause lets the application's statements through between two waits for a lock.
const lockPause = time.Second

// A Mover runs the steps that change tables. Each step checks all of its tables
// before it changes the first, and then locks one at a time. It keeps trying for
// a table's lock for as long as the store's timeout.
type Mover struct {
	Store *counter.Store
	DB    *sql.DB // the store's database, for connections that run DDL

	// Queue makes DDL in the MySQL family wait in line for its lock. That gets it on
	// a table that is never free, but fails the transactions that read before it and
	// write after.
	Queue bool

	// Progress, if set, is given a line for each table and each long wait.
	Progress func(string)
}

func (mv Mover) reader() reader { return reader{mv.Store.Runner, mv.Store} }

func (mv Mover) report(format string, args ...any) {
	if mv.Progress != nil {
		mv.Progress(fmt.Sprintf(format, args...))
	}
}

// A deniedError says that the user may not run a script of DDL.
type deniedError struct {
	error
	script string
}

// each takes a step on one table after another. If the user has no DDL rights,
// it returns one script for all of them.
func (mv Mover) each(ctx context.Context, name string, moves []*move, step func(*move) error) ([]Status, error) {
	var (
		refusal error
		scripts []string
	)
	for i, m := range moves {
		mv.report("%s: table %d of %d, %s", name, i+1, len(moves), m.Table)
		oldLimit := m.row.Limit
		err := step(m)
		// Also when the step had nothing left to do, in case it was interrupted just here.
		if err == nil && m.recorded() && (m.row.Tag != "" || m.Stage == Begun) {
			err = mv.setRate(ctx, m, oldLimit)
		}
		if denied, ok := errors.AsType[*deniedError](err); ok {
			refusal, scripts = denied.error, append(scripts, denied.script)
		} else if err != nil && i > 0 {
			return nil, fmt.Errorf("stopped at table %d of %d, where the same command will go on: %w", i+1, len(moves), err)
		} else if err != nil {
			return nil, err
		}
	}
	if refusal != nil {
		return nil, fmt.Errorf("%w; have a DBA run this, then run `allot adopt %s` again:\n\n%s", refusal, name, strings.Join(scripts, ""))
	}
	return statuses(ctx, mv.reader(), moves)
}

func (c change) script(d sqltext.Dialect) string { return ddlScript(d, slices.Concat(c.ddl, c.record)) }

// alter makes a change to m's table, and reads the table again.
func (mv Mover) alter(ctx context.Context, m *move, c change) error {
	if len(c.ddl)+len(c.record) == 0 {
		return nil
	}
	run := mv.alterPostgres
	if m.d.IsMySQL() {
		run = mv.alterMySQL
	}
	err := run(ctx, m, c)
	// With a binary log, MySQL wants SUPER for a trigger, under a number of its own.
	if err != nil && (sqlerr.Classify(m.d, err) == sqlerr.Denied || strings.Contains(err.Error(), "Error 1419")) {
		return &deniedError{err, c.script(m.d)}
	}
	if err != nil {
		return err
	}
	return m.read(ctx, mv.reader())
}

// alterPostgres makes a change in one transaction. DDL that waits for its lock
// holds up every statement behind it, so it waits briefly, steps aside and tries again.
func (mv Mover) alterPostgres(ctx context.Context, m *move, c change) error {
	var told bool
	return mv.Store.DoUserTable(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) error {
		err := tx.ExecAll(ctx, slices.Concat([]string{setUpDDL(m.d, mv.Queue)}, c.ddl, c.record)...)
		if sqlerr.Classify(m.d, err) != sqlerr.Locked {
			return err
		}
		if !told {
			told = true
			mv.report(waitingFor, m.Table)
		}
		return &sqltx.RetryAfterError{
			Delay:  lockPause,
			Reason: fmt.Sprintf("an open transaction holds table %s; end it or allow a longer --wait, and run this again", m.Table),
		}
	})
}

const waitingFor = "waiting for the transactions that hold table %s"

var errOvertaken = errors.New("another run changed the adoption meanwhile; run this again")

// claim gives the tag a limit, moves it past an ID and stores m at a new stage,
// all in one transaction. The stored record must still be at one of the stages in from.
func (mv Mover) claim(ctx context.Context, m *move, past, limit int64, stage string, from ...string) error {
	s, next := mv.Store, m.at(stage)
	err := s.Do(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) error {
		rows, err := s.Lock(ctx, tx, m.Tag)
		if err != nil {
			return err
		}
		var all []Adoption
		if err := tx.Select(ctx, &all, selectAdoptions); err != nil {
			return err
		}
		i := slices.IndexFunc(all, func(now Adoption) bool {
			return now == next || now.Table == m.Table && now.Fence == m.stored.Fence && slices.Contains(from, now.Stage)
		})
		if i < 0 {
			return errOvertaken
		}
		claim := counter.Claim{Tag: m.Tag, Past: past, Settings: settings(rows[m.Tag], past, limit)}
		if err := s.Claim(ctx, tx, rows, claim); err != nil {
			return err
		}
		return tx.ExecAll(ctx, updateAdoption(m.d, all[i], next))
	})
	if err == nil {
		m.Adoption, m.stored = next, next
	}
	return err
}

func (m *move) tagGone() error {
	return fmt.Errorf("%w %q: table %s was adopted with it, and its row is gone; restore the row, or stop every writer and create the tag above the table's highest ID", allot.ErrUnknownTag, m.Tag, m.Table)
}
