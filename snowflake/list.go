package snowflake

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqltx"
)

// LeaseInfo is a worker that is leased. Its holder may have been killed.
type LeaseInfo struct {
	Worker int       `json:"worker"`
	Holder string    `json:"holder"`
	Until  time.Time `json:"until"` // the last timestamp reserved
}

// Leases returns the leases that have neither ended nor been given back, sorted
// by worker.
func Leases(ctx context.Context, a *allocator.Allocator) ([]LeaseInfo, error) {
	l, err := look(ctx, a.Store())
	if err != nil {
		return nil, err
	}
	var list []LeaseInfo
	for _, w := range slices.Sorted(maps.Keys(l.leases)) {
		if row := l.leases[w]; row.Token != "" && row.Until >= l.view.Now {
			list = append(list, LeaseInfo{w, row.Holder, time.UnixMilli(row.Until).UTC()})
		}
	}
	return list, nil
}

// LayoutOf returns the layout that a's database is fixed to, or [Default] if
// nothing has been leased from it.
func LayoutOf(ctx context.Context, a *allocator.Allocator) (Layout, error) {
	l, err := look(ctx, a.Store())
	if err != nil || l.Layout == "" {
		return Default(), err
	}
	return ParseLayout(l.Layout)
}

func look(ctx context.Context, s *counter.Store) (l ledger, err error) {
	err = s.Do(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) (err error) {
		l, err = readLedger(ctx, s, tx, false)
		return err
	})
	return l, err
}
