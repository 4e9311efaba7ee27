package snowflake

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/allot/allot/allocator"
)

// LeaseInfo describes a worker that is leased. Its holder may have been killed.
type LeaseInfo struct {
	Worker int       `json:"worker"`
	Holder string    `json:"holder"`
	Until  time.Time `json:"until"` // the last timestamp reserved
}

// Leases returns the leases that have neither ended nor been handed back, sorted
// by worker.
func Leases(ctx context.Context, a *allocator.Allocator) ([]LeaseInfo, error) {
	tables, err := sqlDatabase{a.Store()}.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	var list []LeaseInfo
	for _, worker := range slices.Sorted(maps.Keys(tables.leases)) {
		if row := tables.leases[worker]; row.Token != "" && row.Until >= tables.view.Now {
			list = append(list, LeaseInfo{Worker: worker, Holder: row.Holder, Until: time.UnixMilli(row.Until).UTC()})
		}
	}
	return list, nil
}

// LayoutOf returns the layout that a's database is fixed to, or [Default] if
// nothing has been leased from it.
func LayoutOf(ctx context.Context, a *allocator.Allocator) (Layout, error) {
	tables, err := sqlDatabase{a.Store()}.snapshot(ctx)
	if err != nil || tables.shared.Layout == "" {
		return Default(), err
	}
	return ParseLayout(tables.shared.Layout)
}
