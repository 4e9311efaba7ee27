package serial

import (
	"context"
	"fmt"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/numbering"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// Info describes a stored series.
type Info struct {
	Tag        string     `json:"tag"`
	Format     string     `json:"format"`
	Zone       string     `json:"zone"`
	Reset      Period     `json:"reset"`
	YearStarts time.Month `json:"year_starts"`

	// Last is the latest serial that the database knows of, which may be from an
	// earlier period. It is empty if there is none, or if the row is damaged.
	Last string `json:"last"`
}

// List returns every series, sorted by tag. It takes no serial.
func List(ctx context.Context, a *allocator.Allocator) ([]Info, error) {
	if a == nil {
		return nil, fmt.Errorf("%w: the allocator is nil", allot.ErrInvalid)
	}
	var rows []row
	err := a.Store().Do(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) error {
		return tx.Select(ctx, &rows, sqltext.ListSeries)
	})
	if err != nil {
		return nil, err
	}
	region := int(a.Store().History.Last().Region.Number)
	list := make([]Info, len(rows))
	for i, r := range rows {
		settings := r.settings()
		list[i] = Info{Tag: r.Tag, Format: settings.Format, Zone: r.Zone, Reset: r.Reset, YearStarts: r.YearStarts}
		if def, err := numbering.Define(settings); err == nil && r.Number > 0 {
			list[i].Last = def.Text(numbering.Values{N: r.Number, Date: r.Date, Region: region})
		}
	}
	return list, nil
}
