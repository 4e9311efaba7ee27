package gapless

import (
	"context"
	"fmt"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/numbering"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// Info describes a stored series.
type Info struct {
	Name   string `json:"name"`
	Format string `json:"format"`
}

// ListSeries returns every series in an allocator's database, sorted by name. For the
// counters of one series, see [Series.List].
func ListSeries(ctx context.Context, a *allocator.Allocator) ([]Info, error) {
	if a == nil {
		return nil, fmt.Errorf("%w: the allocator is nil", allot.ErrInvalid)
	}
	var rows []struct {
		Name    string `db:"name"`
		Pattern string `db:"pattern"`
		Digits  int    `db:"digits"`
	}
	err := a.Store().Do(ctx, sqltx.Read|sqltx.Autocommit, func(ctx context.Context, tx *sqltx.Tx) error {
		return tx.Select(ctx, &rows, sqltext.ListGaplessSeries)
	})
	if err != nil {
		return nil, err
	}
	list := make([]Info, len(rows))
	for i, row := range rows {
		list[i] = Info{Name: row.Name, Format: numbering.WithDigits(row.Pattern, row.Digits)}
	}
	return list, nil
}
