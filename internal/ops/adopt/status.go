package adopt

import (
	"context"
	"fmt"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltx"
)

// A Status is where an adoption stands.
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

	Key, Narrowest Column `json:"-"`
}

// A Side is the IDs of one kind of writer.
type Side struct {
	Start   int64 `json:"start,string"`
	Counter int64 `json:"counter,string"`
	Room    int64 `json:"room,string"` // IDs left
}

func side(start, counter, end int64) *Side {
	return &Side{Start: start, Counter: counter, Room: max(end-counter, 0)}
}

// StatusOf returns the status of the table that a request names.
func StatusOf(ctx context.Context, r *sqltx.Runner, req Request) (Status, error) {
	m, err := load(ctx, r, req)
	if err != nil {
		return Status{}, err
	}
	if !m.recorded() {
		return Status{}, fmt.Errorf("%w: table %s has not been adopted; start with `allot adopt plan`", allot.ErrInvalid, m.Table)
	}
	return m.status(ctx, r)
}

// Check returns the status of one of [Records].
func Check(ctx context.Context, r *sqltx.Runner, a Adoption) (s Status, err error) {
	m := move{Adoption: a, stored: a, d: r.Dialect}
	if m.key, err = readKey(ctx, r, a.Table, a.Column); err != nil {
		return Status{Table: a.Table.String(), Column: a.Column, Tag: a.Tag, Stage: a.Stage, Fence: a.Fence}, err
	}
	return m.status(ctx, r)
}

func (m *move) status(ctx context.Context, r *sqltx.Runner) (s Status, err error) {
	k := m.key
	s = Status{Table: m.Table.String(), Column: m.Column, Tag: m.Tag, Stage: m.Stage, Fence: m.Fence, Key: k.Column, Narrowest: k.narrowest}
	underFence := m.d.IsMySQL() && m.Stage != Finished
	highest := k.highest // on Allot's side
	if underFence {
		if highest, err = k.below(ctx, r, m.Fence, false); err != nil {
			return s, err
		}
	}
	// Read after the table, so that it covers every ID that Allot has put there.
	if err := m.readRow(ctx, r); err != nil {
		return s, err
	}

	nativeStart, nativeEnd, allotStart := m.Native, m.Fence, m.Fence
	if m.d.IsMySQL() {
		nativeStart, nativeEnd = m.Fence-1, k.narrowest.Highest()
	}
	if underFence {
		allotStart = m.Native
	}
	if !m.sealed() {
		s.Native = side(nativeStart, k.native.Last, nativeEnd)
	}
	if m.Stage != Planned && m.row.Tag != "" {
		s.Allot = side(allotStart, m.row.MaxID, m.row.Highest())
	}

	switch {
	case m.Stage == Planned:
		s.Problem, s.Remedy = "the tag is not ready, so new code must not run yet", "run `allot adopt begin`"
	case m.row.Tag == "":
		s.Problem, s.Remedy = "the tag's row is gone", fmt.Sprintf("restore it, or stop every writer and create the tag with a --start above %d", k.highest)
	case m.Stage == Finished && !m.sealed():
		s.Problem, s.Remedy = "the column has a native counter again", "run `allot adopt finish`"
	case len(m.fencing()) > 0:
		s.Problem, s.Remedy = "the fence is down, so the native counter can enter Allot's IDs", "run `allot adopt begin`"
	case underFence && m.row.Highest() >= m.Fence:
		s.Problem = "the tag's limit lets it cross the fence into the native IDs"
		s.Remedy = fmt.Sprintf("run `allot tag set --limit %d`, or `allot adopt finish` if the old writers are gone", m.Fence-1)
	case highest > m.row.MaxID:
		s.Problem = fmt.Sprintf("the table holds ID %d, which is above the tag's counter, %d", highest, m.row.MaxID)
		s.Remedy = fmt.Sprintf("stop whatever makes IDs of its own, then run `allot tag advance --past %d`", highest)
	}
	return s, nil
}
