package redisid

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/allot/allot"
)

// A tag is what a process knows of one tag. Package coalesce runs one fetch at a time for
// each tag, so only floor, which the watcher also writes, needs to be atomic.
type tag struct {
	name, key string

	// databaseEpoch is the database's ID and epoch, as last read. The scripts use only a
	// range that was stored with the same text.
	databaseEpoch string

	maxID      int64        // of the tag's row, as last read
	lastIssued int64        // by this process
	floor      atomic.Int64 // every new ID must be above it
}

// A tagCache holds the tags that a Dispenser has used. It does not refer to the Dispenser,
// so that the store's watcher does not keep that from being garbage collected.
type tagCache struct{ byName sync.Map }

func (c *tagCache) get(name string) *tag {
	found, _ := c.byName.Load(name)
	t, _ := found.(*tag)
	return t
}

// drop is called when a tag has been advanced or has jumped.
func (c *tagCache) drop(name string, past int64) {
	if t := c.get(name); t != nil {
		t.raiseFloor(past)
	}
}

func (t *tag) raiseFloor(past int64) {
	for {
		old := t.floor.Load()
		if past <= old || t.floor.CompareAndSwap(old, past) {
			return
		}
	}
}

// tag returns a tag's state. At the first use it reads the row, so that an unknown tag
// leaves no key in Redis.
func (d *Dispenser) tag(ctx context.Context, name string) (*tag, error) {
	if t := d.tags.get(name); t != nil {
		return t, nil
	}
	t := &tag{name: name, key: d.prefix + "{" + name + "}"}
	d.tags.byName.Store(name, t) // before the row is read, so that no advance is missed in between
	if err := d.refresh(ctx, t, 0); err != nil {
		d.tags.byName.Delete(name)
		return nil, err
	}
	d.store.Follow(name)
	return t, nil
}

// refresh reads the tag's row again. inRedis is an ID that has been in one of Redis's
// ranges. If the row is below that, it has lost a reservation, and is advanced past it.
func (d *Dispenser) refresh(ctx context.Context, t *tag, inRedis int64) error {
	row, v, err := d.store.Get(ctx, t.name)
	if err != nil {
		return err
	}
	if jumped, err := row.AfterJumps(v); err == nil {
		row = jumped // its next use will make any jump that is due
	} else if inRedis > row.MaxID {
		return err
	}
	t.databaseEpoch, t.maxID = fmt.Sprint(v.DatabaseID, "/", v.Epoch()), row.MaxID
	t.raiseFloor(row.AdvancedPast)
	if inRedis <= row.MaxID {
		return nil
	}
	if inRedis > row.Highest() {
		return fmt.Errorf("%w: the Redis key %q has held IDs up to %d, past the limit of tag %q; raise it with `allot tag set --limit`", allot.ErrExhausted, t.key, inRedis, t.name)
	}
	t.raiseFloor(inRedis)
	d.store.Logger.Warn("allot: the counter was below IDs that Redis has held, and is advanced past them", "tag", t.name, "found", row.MaxID, "to", inRedis)
	return d.store.CatchUp(ctx, t.name, inRedis)
}
