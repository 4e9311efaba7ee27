package redisid

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/allot/allot"
)

// A tag is what a process knows of a tag that exists. But for advanced, only the
// tag's one trip under way touches it.
type tag struct {
	name, key string

	// origin names the database and its epoch, so that a range from another
	// database or another copy is never used.
	origin string

	reserved int64        // the row's max_id, as last seen
	issued   int64        // the last ID that this process issued
	advanced atomic.Int64 // no ID up to this may be issued
}

// tags holds no reference to its Dispenser, so that the store's watcher does not
// keep that alive.
type tags struct{ byName sync.Map }

func (ts *tags) get(name string) *tag {
	found, _ := ts.byName.Load(name)
	t, _ := found.(*tag)
	return t
}

func (ts *tags) drop(name string, past int64) {
	if t := ts.get(name); t != nil {
		t.advance(past)
	}
}

func (t *tag) advance(past int64) {
	for old := t.advanced.Load(); past > old && !t.advanced.CompareAndSwap(old, past); {
		old = t.advanced.Load()
	}
}

// tag asks the database about a tag at its first use, before Redis hears of it.
func (d *Dispenser) tag(ctx context.Context, name string) (*tag, error) {
	if t := d.tags.get(name); t != nil {
		return t, nil
	}
	t := &tag{name: name, key: d.prefix + "{" + name + "}"}
	d.tags.byName.Store(name, t) // first, so as not to miss an advance
	if err := d.verify(ctx, t, 0); err != nil {
		d.tags.byName.Delete(name)
		return nil, err
	}
	d.store.Follow(name)
	return t, nil
}

// verify rereads the tag's row. If that does not cover an ID that Redis has held,
// the row has gone back, and is advanced past it.
func (d *Dispenser) verify(ctx context.Context, t *tag, held int64) error {
	row, v, err := d.store.Get(ctx, t.name)
	if err != nil {
		return err
	}
	if secured, err := row.AfterJumps(v); err == nil {
		row = secured // as it will be after a jump that is due
	} else if held > row.MaxID {
		return err
	}
	t.origin, t.reserved = fmt.Sprint(v.DatabaseID, "/", v.Epoch()), row.MaxID
	t.advance(row.AdvancedPast)
	if held <= row.MaxID {
		return nil
	}
	if held > row.Highest() {
		return fmt.Errorf("%w: the Redis key %q has held IDs up to %d, past the limit of tag %q; raise it with `allot tag set --limit`", allot.ErrExhausted, t.key, held, t.name)
	}
	t.advance(held)
	d.store.Logger.Warn("allot: the counter was below IDs that Redis has held, and is advanced past them", "tag", t.name, "found", row.MaxID, "to", held)
	return d.store.CatchUp(ctx, t.name, held)
}
