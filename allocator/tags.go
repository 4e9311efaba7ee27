package allocator

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
)

// DefaultStep is the step of a tag that is created without one.
const DefaultStep = 1000

// ErrTagChanged means that a tag no longer has the settings in [TagChange.If].
var ErrTagChanged = errors.New("tag changed")

// A Tag describes a counter to create. Only Name is required.
type Tag struct {
	// Name has 1 to 64 printable characters and no space at either end. It is
	// matched exactly, and no two tags differ only by case.
	Name string

	// Start is the first ID. Default: 1.
	Start int64

	// Step is how many IDs a quiet process reserves at a time; a busy one takes
	// whole multiples. Default: [DefaultStep].
	Step int64

	// MaxStep caps the size of a segment. Default: no cap.
	MaxStep int64

	// Limit is the highest ID that may be issued. Default: 2^63-1. Give it for a tag
	// that feeds a column narrower than BIGINT: with no limit, a failover skips over
	// ten billion IDs.
	Limit int64

	// MaxRate is the tag's budget, in IDs reserved a second by all processes. Ten
	// minutes of it can be taken at once, and a failover skips about that many. Default:
	// 10 million with no limit, and 107 with that of an int32; see docs/guarantees.md.
	MaxRate int64

	// NeverUsed promises that the tag is new. Without it, a tag that is created within
	// a day after a failover starts high, because the failover may have lost a tag of that name.
	// Do not leave it in code that runs at every start.
	NeverUsed bool
}

// CreateTag adds a tag, or fails with [allot.ErrTagExists].
func (a *Allocator) CreateTag(ctx context.Context, t Tag) error {
	created, err := a.create(ctx, t)
	if err == nil && !created {
		return fmt.Errorf("%w: %q; change it with `allot tag set` or SetTag", allot.ErrTagExists, t.Name)
	}
	return err
}

// EnsureTag adds a tag unless it exists, in which case it changes nothing.
func (a *Allocator) EnsureTag(ctx context.Context, t Tag) error {
	_, err := a.create(ctx, t)
	return err
}

func (a *Allocator) create(ctx context.Context, t Tag) (bool, error) {
	if t.Start < 0 || (t.Limit > 0 && t.Start > t.Limit) {
		return false, fmt.Errorf("%w: tag %q cannot start at %d; give an ID from 1 to its limit", allot.ErrInvalid, t.Name, t.Start)
	}
	settings := counter.Settings{Step: cmp.Or(t.Step, DefaultStep), MaxStep: t.MaxStep, Limit: t.Limit, MaxRate: t.MaxRate}
	return a.store.Create(ctx, counter.NewTag{Name: t.Name, MaxID: max(t.Start-1, 0), Settings: settings, NeverUsed: t.NeverUsed})
}

// A TagChange lists the settings to change, as in TagChange{Step: new(int64(5000))}.
// A nil field stays as it is, and zero brings back the default. See [Tag] for their meaning.
type TagChange struct {
	Step, MaxStep, Limit, MaxRate *int64

	// Retired retires the tag or brings it back; see [Allocator.RetireTag].
	Retired *bool

	// If guards against overwriting someone else's change. Unless the tag still has its
	// Step, MaxStep, Limit, MaxRate and Retired, SetTag fails with [ErrTagChanged].
	If *TagInfo
}

// SetTag changes a tag's settings. Running processes follow at their next
// reservation. A limit below IDs that are already reserved is refused.
func (a *Allocator) SetTag(ctx context.Context, name string, c TagChange) error {
	update := counter.Update{Retired: c.Retired, Settings: func(s *counter.Settings) {
		for setting, value := range map[*int64]*int64{&s.Step: c.Step, &s.MaxStep: c.MaxStep, &s.Limit: c.Limit, &s.MaxRate: c.MaxRate} {
			if value != nil {
				*setting = *value
			}
		}
	}}
	if want := c.If; want != nil {
		update.Check = func(stored counter.Row) error {
			settings := counter.Settings{Step: want.Step, MaxStep: want.MaxStep, Limit: want.Limit, MaxRate: want.MaxRate}
			if stored.Settings != settings || (stored.RetiredAt != 0) != want.Retired {
				return fmt.Errorf("%w: the settings of %q are no longer those that were read; read them again, and repeat the change if it still applies", ErrTagChanged, name)
			}
			return nil
		}
	}
	return a.store.Update(ctx, name, update)
}

// AdvanceTag makes the tag's IDs greater than past: at once in this allocator,
// and within three seconds in every other that can reach the database. It never
// lowers a counter.
func (a *Allocator) AdvanceTag(ctx context.Context, name string, past int64) error {
	return a.store.Advance(ctx, name, past)
}

// ResumeTag restarts a tag that stopped because the jump after a failover would
// pass its limit. The caller promises that no ID above past is in use, and that
// no process which used the tag before the failover is still running.
func (a *Allocator) ResumeTag(ctx context.Context, name string, past int64) error {
	return a.store.Resume(ctx, name, past)
}

// RetireTag ends a tag and keeps its counter, so that the name can never start
// again at 1. Its calls fail with [allot.ErrExhausted]: at once in this allocator, and
// within three seconds in every other.
func (a *Allocator) RetireTag(ctx context.Context, name string) error {
	return a.store.Retire(ctx, name, true)
}

// ReviveTag undoes [Allocator.RetireTag]. The tag goes on from its counter.
func (a *Allocator) ReviveTag(ctx context.Context, name string) error {
	return a.store.Retire(ctx, name, false)
}
