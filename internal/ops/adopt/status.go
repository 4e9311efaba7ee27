package adopt

import (
	"context"
	"fmt"

	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/ops/catalog"
	"github.com/allot/allot/internal/ops/keycheck"
)

// A Status says how far a table's adoption has come, and whether it is healthy.
type Status struct {
	Table  string `json:"table"`
	Column string `json:"column"`
	Tag    string `json:"tag"`
	Stage  string `json:"stage"`
	Fence  int64  `json:"fence,string"`

	// Native is the old writers' side, and is nil once they are shut out. Allot is
	// nil until the tag is ready.
	Native *Side `json:"native"`
	Allot  *Side `json:"allot"`

	// Problem says why inserts may collide, and Remedy what to do. Both are empty
	// if all is well.
	Problem string `json:"problem,omitempty"`
	Remedy  string `json:"remedy,omitempty"`

	Key, Narrowest catalog.Column `json:"-"`
	Row            counter.Row    `json:"-"` // the tag's; zero if it has none
}

// A Side is the range of IDs on one side of the fence.
type Side struct {
	Start   int64 `json:"start,string"` // the counter when the fence was put up
	Counter int64 `json:"counter,string"`
	Room    int64 `json:"room,string"` // IDs left
}

func side(start, at, end int64) *Side {
	return &Side{Start: start, Counter: at, Room: max(end-at, 0)}
}

// StatusOf returns the status of the named tables. With no names, it covers every
// table that has a record, and reports a table that it cannot read in its Problem
// rather than as an error.
func StatusOf(ctx context.Context, r *sqltx.Runner, tables ...string) (all []Status, err error) {
	if len(tables) > 0 {
		var moves []*move
		for _, table := range tables {
			// One at a time, since the error for several tables is worded for a step that changes them.
			one, err := loadAll(ctx, reader{Runner: r}, []Request{{Table: table}}, loadRecorded)
			if err != nil {
				return nil, err
			}
			moves = append(moves, one...)
		}
		return statuses(ctx, reader{Runner: r}, moves)
	}
	records, err := Records(ctx, r)
	for _, record := range records {
		s, err := Check(ctx, r, record)
		if err != nil {
			s.Problem, s.Remedy = err.Error(), "see `allot doctor`"
		}
		all = append(all, s)
	}
	return all, err
}

func statuses(ctx context.Context, r reader, moves []*move) (all []Status, err error) {
	all = make([]Status, len(moves))
	for i, m := range moves {
		if all[i], err = m.status(ctx, r); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Check returns the status of one of [Records].
func Check(ctx context.Context, r *sqltx.Runner, a Adoption) (Status, error) {
	m := move{Adoption: a, stored: a, d: r.Dialect}
	if err := m.read(ctx, reader{Runner: r}); err != nil {
		return Status{Table: a.Table.String(), Column: a.Column, Tag: a.Tag, Stage: a.Stage, Fence: a.Fence}, err
	}
	return m.status(ctx, reader{Runner: r})
}

func (m *move) status(ctx context.Context, r reader) (s Status, err error) {
	k := m.key
	s = Status{Table: m.Table.String(), Column: m.Column, Tag: m.Tag, Stage: m.Stage, Fence: m.Fence, Key: k.Column, Narrowest: k.narrowest}
	if !m.recorded() {
		return s, nil
	}
	highest := k.highest // on Allot's side
	if m.allotBelow() {
		if highest, err = k.highestUpTo(ctx, r.Runner, m.Fence-1); err != nil {
			return s, err
		}
	}
	// Read the tag after the table. In the other order, an ID that was reserved and
	// inserted between the two reads would seem to be above the counter.
	if err := m.readRow(ctx, r); err != nil {
		return s, err
	}
	s.Row = m.row

	nativeStart, nativeEnd, allotStart := m.Native, m.Fence, m.Fence
	if m.d.IsMySQL() || m.undoStarted() {
		nativeStart, nativeEnd = m.Fence-1, k.narrowest.Capacity()
	}
	if m.allotBelow() {
		allotStart = m.Native
	}
	if !m.rejectsOldWriters() {
		s.Native = side(nativeStart, k.native.Last, nativeEnd)
	}
	if m.Stage != Planned && m.row.Tag != "" {
		s.Allot = side(allotStart, m.row.MaxID, m.row.Highest())
	}
	s.Problem, s.Remedy = m.problem(highest)
	if s.Problem == "" {
		s.Problem, s.Remedy, err = m.sequenceBehind(ctx, r.Runner)
	}
	return s, err
}

// problem says what is wrong with the fence or the tag. highest is the table's
// highest ID on Allot's side.
func (m *move) problem(highest int64) (problem, remedy string) {
	switch {
	case m.Stage == Planned:
		return "the tag is not ready, so new code must not run yet", "run `allot adopt begin`"
	case m.Stage == Undoing, m.Stage == Undone && len(m.undoDDL()) > 0:
		return "the native counter is not ready, so old code must not run", "run `allot adopt undo`"
	case m.Stage == Undone && (m.row.Tag == "" || m.row.Highest() < m.Fence):
		return "", ""
	case m.Stage == Undone:
		return "the tag's limit lets it cross the fence into the native IDs", fmt.Sprintf("run `allot tag set --limit %d`, or `allot adopt begin` to move the table again", m.Fence-1)
	case m.row.Tag == "":
		return "the tag's row is gone", fmt.Sprintf("restore it, or stop every writer and create the tag with a --start above %d", m.key.highest)
	case m.Stage == Finished && !m.rejectsOldWriters():
		return "the column has a native counter again", "run `allot adopt finish` to take it away, or `allot adopt undo` to use it"
	case len(m.fenceDDL()) > 0:
		return "the fence is down, so the native counter can enter Allot's IDs", "run `allot adopt begin`"
	case m.allotBelow() && m.row.Highest() >= m.Fence:
		return "the tag's limit lets it cross the fence into the native IDs",
			fmt.Sprintf("run `allot tag set --limit %d`, or `allot adopt finish` if the old writers are gone", m.Fence-1)
	case keycheck.Behind(m.row, highest):
		return fmt.Sprintf("the table holds ID %d, which is above the tag's counter, %d", highest, m.row.MaxID),
			fmt.Sprintf("stop whatever makes IDs of its own, then run `allot tag advance --past %d`", highest)
	}
	return "", ""
}

// sequenceBehind reports a problem if the table holds IDs that its PostgreSQL sequence
// has yet to give out, as happens after a load with explicit IDs.
func (m *move) sequenceBehind(ctx context.Context, r *sqltx.Runner) (problem, remedy string, err error) {
	if m.d != sqltext.Postgres || m.rejectsOldWriters() {
		return "", "", nil
	}
	var (
		highest int64
		now     nativeCounter
	)
	err = readUserTable(ctx, r, m.Table, func(ctx context.Context, tx *sqltx.Tx) (err error) {
		if highest, err = m.key.HighestID(ctx, tx, m.d, m.key.native.Highest); err == nil {
			now, err = m.key.readCounter(ctx, tx, m.d)
		}
		return err
	})
	// With INCREMENT 50, some ORMs use the 49 IDs after the sequence's value, so those are
	// no sign of trouble.
	if err != nil || highest-now.Last < now.Increment {
		return "", "", err
	}
	return fmt.Sprintf("the sequence is at %d but the table holds ID %d, so inserts without an ID will meet duplicate keys", now.Last, highest),
		"run " + raiseSequence(m.key.sequence(), highest), nil
}
