package adopt

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqlerr"
	"github.com/allot/allot/internal/core/sqltx"
)

// lockRetryPause is the pause after DDL has waited for a lock in vain. It lets through
// the application's statements that queued behind the DDL.
const lockRetryPause = time.Second

// A Mover runs the steps that change tables: Begin, Finish and Undo. Each step checks
// all of its tables before it changes the first, and then locks one table at a time.
// It keeps trying for a table's lock for as long as the store's timeout.
type Mover struct {
	Store *counter.Store
	DB    *sql.DB // the store's database, for connections that run DDL

	// Queue makes DDL on MySQL and MariaDB wait in line for its lock. That works on a
	// table that is never free, but it fails each transaction that has read the table
	// before the DDL and writes to it afterwards.
	Queue bool

	// Progress, if set, is called with a line of text for each table and each long wait.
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

// reloading returns a step that reads each table again before it calls step, except
// the first, which has just been read. The earlier tables may have taken minutes, and
// one of them may have changed the same tag.
func (mv Mover) reloading(ctx context.Context, load loader, step func(*move) error) func(*move) error {
	first := true
	return func(m *move) error {
		if !first {
			now, err := load(ctx, mv.reader(), m.request)
			if err != nil {
				return err
			}
			now.request = m.request
			*m = *now
		}
		first = false
		return step(m)
	}
}

// forEachTable runs step on one table after another, and returns their statuses. name
// is the step's subcommand. If the user has no DDL rights, the error holds one script
// for all the tables.
func (mv Mover) forEachTable(ctx context.Context, name string, moves []*move, step func(*move) error) ([]Status, error) {
	var (
		refusal error
		scripts []string
	)
	for i, m := range moves {
		mv.report("%s: table %d of %d, %s", name, i+1, len(moves), m.Table)
		oldLimit := m.row.Limit
		err := step(m)
		// Set the rate even if the step had nothing left to do: an earlier run may have
		// completed the step, and been interrupted before it set the rate.
		hasTag := m.row.Tag != "" || m.Stage == Begun // m.row is from before begin created the tag
		if err == nil && m.recorded() && hasTag {
			err = mv.setRate(ctx, m, oldLimit)
		}
		switch denied, isDenied := errors.AsType[*deniedError](err); {
		case isDenied:
			refusal = denied.error
			scripts = append(scripts, denied.script)
		case err != nil && i > 0:
			return nil, fmt.Errorf("stopped at table %d of %d; run the same command again to continue from there: %w", i+1, len(moves), err)
		case err != nil:
			return nil, err
		}
	}
	if refusal != nil {
		return nil, fmt.Errorf("%w; have a DBA run this, then run `allot adopt %s` again:\n\n%s", refusal, name, strings.Join(scripts, ""))
	}
	return statuses(ctx, mv.reader(), moves)
}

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
	// Error 1419 is also a missing right: with the binary log on, creating a trigger needs
	// SUPER.
	if err != nil && (sqlerr.Classify(m.d, err) == sqlerr.Denied || strings.Contains(err.Error(), "Error 1419")) {
		return &deniedError{err, c.script(m.d)}
	}
	if err != nil {
		return err
	}
	return m.read(ctx, mv.reader())
}

// alterPostgres makes a change in one transaction. DDL that waits for its lock blocks
// every later statement on the table, so it gives up after 0.3 s, pauses, and tries
// again.
func (mv Mover) alterPostgres(ctx context.Context, m *move, c change) error {
	var reported bool
	return mv.Store.DoUserTable(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) error {
		err := tx.ExecAll(ctx, slices.Concat([]string{setUpDDL(m.d, mv.Queue)}, c.ddl, c.record)...)
		if sqlerr.Classify(m.d, err) != sqlerr.Locked {
			return err
		}
		if !reported {
			reported = true
			mv.report(waitingMessage, m.Table)
		}
		return &sqltx.RetryAfterError{
			Delay:  lockRetryPause,
			Reason: fmt.Sprintf("an open transaction holds table %s; end it or allow a longer --wait, and run this again", m.Table),
		}
	})
}

const waitingMessage = "waiting for the transactions that hold table %s"

var errConcurrentRun = errors.New("another run changed the adoption meanwhile; run this again")

// updateTag moves the tag past an ID, gives it a limit, and stores m at a new stage,
// all in one transaction. It creates the tag if need be. It fails if another run has
// taken the stored record to a stage that is not in from.
func (mv Mover) updateTag(ctx context.Context, m *move, past, limit int64, stage string, from ...string) error {
	s, next := mv.Store, m.atStage(stage)
	err := s.Do(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) error {
		rows, err := s.Lock(ctx, tx, m.Tag)
		if err != nil {
			return err
		}
		var all []Adoption
		if err := tx.Select(ctx, &all, selectAdoptions); err != nil {
			return err
		}
		i := slices.IndexFunc(all, func(stored Adoption) bool {
			unchanged := stored.Table == m.Table && stored.Fence == m.stored.Fence && slices.Contains(from, stored.Stage)
			return unchanged || stored == next // an earlier attempt may have committed
		})
		if i < 0 {
			return errConcurrentRun
		}
		claim := counter.Claim{Tag: m.Tag, Past: past, Settings: tagSettings(rows[m.Tag], past, limit)}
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
