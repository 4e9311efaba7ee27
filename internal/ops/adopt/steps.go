package adopt

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/sqlgen"
)

// lockPause lets the application's statements through between two waits for a lock.
const lockPause = time.Second

// A Plan is what [Begin] and [Finish] would do. The scripts hold the statements
// that need DDL rights, and are empty once those have run.
type Plan struct {
	Table     string `json:"table"`
	Column    string `json:"column"`
	Tag       string `json:"tag"`
	TagExists bool   `json:"tag_exists"`
	Highest   int64  `json:"highest_id,string"`
	Fence     int64  `json:"fence,string"`

	// AllotBelow is whether Allot takes the IDs under the fence.
	AllotBelow bool `json:"allot_below"`

	Capacity  int64  `json:"capacity,string"`
	Narrowest string `json:"narrowest_column"`

	BeginSQL  string `json:"begin_sql"`
	FinishSQL string `json:"finish_sql"`
}

// Prepare works out a table's adoption. It changes nothing, and works before
// Allot's tables exist.
func Prepare(ctx context.Context, r *sqltx.Runner, req Request) (Plan, error) {
	m, err := load(ctx, r, req)
	if err != nil {
		return Plan{}, err
	}
	return Plan{
		Table: m.Table.String(), Column: m.Column, Tag: m.Tag, TagExists: m.row.Tag != "",
		Highest: m.taken(), Fence: m.Fence, AllotBelow: m.d.IsMySQL(),
		Capacity: m.capacity(), Narrowest: m.key.narrowest.String(),
		BeginSQL: ddlScript(m.d, append(m.recording(), m.fencing()...)), FinishSQL: ddlScript(m.d, m.sealing()),
	}, nil
}

// Begin raises the fence and readies the tag. Once it returns, writers that take
// their IDs from the tag may run beside those that do not.
func Begin(ctx context.Context, s *counter.Store, req Request) (Status, error) {
	m, err := load(ctx, s.Runner, req)
	if err != nil {
		return Status{}, err
	}
	if m.Stage != Planned && m.row.Tag == "" {
		return Status{}, m.tagGone()
	}
	if m.Stage == Finished && !m.sealed() {
		return Status{}, fmt.Errorf("%w: table %s was adopted before, and has a native counter again; if no writer uses that, run `allot adopt finish`, and if none uses the tag, start over after %s",
			allot.ErrUnsafe, m.Table, DeleteAdoption(m.d, m.Table))
	}
	if m.Stage == Finished || m.Stage == Sealed || m.Stage == Begun && len(m.fencing()) == 0 {
		return m.status(ctx, s.Runner)
	}
	if m.Stage == Planned && len(m.fencing()) > 0 {
		m.Native = m.taken()
		if _, err := m.chooseFence(m.Fence); err != nil {
			return Status{}, fmt.Errorf("%w with --fence", err)
		}
	}
	if m.Stage == Begun && !m.d.IsMySQL() && m.key.native.Last > m.Fence {
		return Status{}, fmt.Errorf("%w: the sequence of table %s has passed the fence into Allot's IDs; stop the old writers and run `allot adopt finish`", allot.ErrUnsafe, m.Table)
	}
	err = s.Do(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) error { return tx.ExecAll(ctx, m.recording()...) })
	if err != nil {
		return Status{}, err
	}
	// Of two runs at once, both go on with the fence that was recorded first.
	if m, err = load(ctx, s.Runner, req); err != nil {
		return Status{}, err
	}
	if err := m.alter(ctx, s.Runner, "begin", m.fencing()); err != nil {
		return Status{}, err
	}
	if len(m.fencing()) > 0 {
		return Status{}, fmt.Errorf("%w: the counter of table %s did not move to the fence; run `allot adopt begin` again", allot.ErrUnsafe, m.Table)
	}

	below, err := m.key.below(ctx, s.Runner, m.Fence, true)
	if err != nil {
		return Status{}, err
	}
	past, limit := m.opening(below)
	if limit != 0 && past >= limit {
		return Status{}, fmt.Errorf("%w: the IDs of table %s reached %d before the fence was up; run this again with a higher --fence", allot.ErrExhausted, m.Table, past)
	}
	if err := m.claim(ctx, s, past, limit, Begun); err != nil {
		return Status{}, err
	}
	// Processes that use the tag already may hold IDs that the table has.
	if err := counter.AwaitWatchers(ctx, m.row); err != nil {
		return Status{}, err
	}
	return m.status(ctx, s.Runner)
}

// Finish shuts old writers out and frees the tag of the fence. It refuses unless
// the native counter stands still for the quiet period.
func Finish(ctx context.Context, s *counter.Store, req Request, quiet time.Duration) (Status, error) {
	m, err := load(ctx, s.Runner, req)
	switch {
	case err != nil:
		return Status{}, err
	case m.Stage == Planned:
		return Status{}, fmt.Errorf("%w: the adoption of table %s has not begun; run `allot adopt begin` and roll out the new code first", allot.ErrInvalid, m.Table)
	case m.row.Tag == "":
		return Status{}, m.tagGone()
	case m.Stage == Finished && m.sealed():
		return m.status(ctx, s.Runner)
	}
	if !m.sealed() {
		if err := m.awaitQuiet(ctx, s.Runner, quiet); err != nil {
			return Status{}, err
		}
	}
	if err := m.alter(ctx, s.Runner, "finish", m.sealing()); err != nil {
		return Status{}, err
	}
	// Sealing waited for every open insert, so no native ID is still to come.
	limit := m.row.Limit
	if m.d.IsMySQL() && limit == m.Fence-1 {
		limit = m.limit()
	}
	if err := m.claim(ctx, s, m.taken(), limit, Finished); err != nil {
		return Status{}, err
	}
	return m.status(ctx, s.Runner)
}

func (m *move) tagGone() error {
	return fmt.Errorf("%w %q: table %s was adopted with it, and its row is gone; restore the row, or stop every writer and create the tag above the table's highest ID", allot.ErrUnknownTag, m.Tag, m.Table)
}

func (m *move) awaitQuiet(ctx context.Context, r *sqltx.Runner, quiet time.Duration) error {
	const looks = 20
	for range looks {
		select {
		case <-time.After(quiet / looks):
		case <-ctx.Done():
			return ctx.Err()
		}
		var now nativeCounter
		err := examine(ctx, r, m.Table, func(ctx context.Context, tx *sqltx.Tx) (err error) {
			now, err = m.key.readCounter(ctx, tx, m.d)
			return err
		})
		if err != nil {
			return err
		}
		if now.Last != m.key.native.Last {
			return fmt.Errorf("%w: old writers are still inserting into table %s: its own counter just went from %d to %d; finish once every writer takes its IDs from tag %q",
				allot.ErrUnsafe, m.Table, m.key.native.Last, now.Last, m.Tag)
		}
	}
	return nil
}

// alter runs DDL on the application's table, and reads the table again. DDL that
// waits for its lock holds up every statement behind it, so it waits briefly,
// steps aside and tries again.
func (m *move) alter(ctx context.Context, r *sqltx.Runner, step string, ddl []string) error {
	if len(ddl) == 0 {
		return nil
	}
	err := r.DoForeign(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) error {
		err := tx.ExecAll(ctx, append([]string{shortLockWait(m.d)}, ddl...)...)
		if m.d.Classify(err) == sqlgen.Locked {
			return &sqltx.NotYetError{
				Delay:  lockPause,
				Reason: fmt.Sprintf("an open transaction holds table %s; end it or allow a longer --wait, and run `allot adopt %s` again", m.Table, step),
			}
		}
		return err
	})
	// With a binary log, MySQL wants SUPER for a trigger, under a number of its own.
	if err != nil && (m.d.Classify(err) == sqlgen.Denied || strings.Contains(err.Error(), "Error 1419")) {
		return fmt.Errorf("%w; have a DBA run this, then run `allot adopt %s` again:\n\n%s", err, step, ddlScript(m.d, ddl))
	}
	if err != nil {
		return err
	}
	return m.read(ctx, r)
}

var errOvertaken = errors.New("another run changed the adoption meanwhile; run this again")

// claim changes the tag and the stage in one transaction.
func (m *move) claim(ctx context.Context, s *counter.Store, past, limit int64, stage string) error {
	err := s.Do(ctx, sqltx.Write, func(ctx context.Context, tx *sqltx.Tx) error {
		rows, err := s.Lock(ctx, tx, m.Tag)
		if err != nil {
			return err
		}
		var all []Adoption
		if err := tx.Select(ctx, &all, selectAdoptions); err != nil {
			return err
		}
		for _, now := range all {
			if now.Table != m.Table {
				continue
			}
			if now.Fence != m.Fence || stage == Begun && now.Stage != Planned && now.Stage != Begun {
				break
			}
			claim := counter.Claim{Tag: m.Tag, Past: past, Settings: settings(rows[m.Tag], past, limit)}
			if err := s.Claim(ctx, tx, rows, claim); err != nil {
				return err
			}
			return tx.ExecAll(ctx, updateAdoption(m.d, now, m.at(stage)))
		}
		return errOvertaken
	})
	if err == nil {
		m.Stage = stage
	}
	return err
}
