package counter

import (
	"context"
	"sync/atomic"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltx"
)

// A Tail is a run of IDs that this store reserved and nobody issued.
type Tail struct {
	Tag    string
	Unused allot.Segment
	Issued int64 // since the tag's last reservation
}

// HandBack lowers each tail's counter if nobody has reserved after it, and returns how
// many tails it handled. It never retries a commit that got no reply. If that commit
// took effect, another process may have reserved the same IDs since, which leaves the
// counter at the same value, and a retry would hand back IDs that are in use.
func (s *Store) HandBack(ctx context.Context, tails ...Tail) (int, error) {
	var done atomic.Int64
	err := inBatches(ctx, tails, func(batch []Tail) error {
		tags, byTag := make([]string, len(batch)), make(map[string]Tail, len(batch))
		for i, tail := range batch {
			tags[i], byTag[tail.Tag] = tail.Tag, tail
			// Lower the memory first. Otherwise the lowered counter would look like a restore.
			s.remember(tail.Tag, func(own *tagMemory) {
				if own.lastReserved == tail.Unused.Last {
					own.lastReserved = tail.Unused.First - 1
				}
			})
		}
		handBack := edit{whileSealed: true, apply: func(r Row, v history.View) (Row, error) {
			return r.handBack(v.Now, byTag[r.Tag].Unused, byTag[r.Tag].Issued), nil
		}}
		mode := sqltx.WriteOnce
		if len(batch) == 1 {
			mode |= sqltx.Autocommit
		}
		var c change
		err := s.Do(ctx, mode, func(ctx context.Context, tx *sqltx.Tx) (err error) {
			c, err = s.change(ctx, tx, handBack, tags...)
			return err
		})
		if err == nil {
			err = s.afterCommit(ctx, c)
		}
		if err == nil {
			done.Add(int64(len(batch)))
		}
		return err
	})
	return int(done.Load()), err
}
