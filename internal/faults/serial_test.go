package faults

import (
	"context"
	"strconv"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/serial"
)

// Read as an ID, a serial is its date times this, plus its number.
const serialsPerDate = 1e9

var serials = &scheme{
	name:   "serial",
	batch:  4,
	strict: true,
	open: func(ctx context.Context, p *process) (allot.Generator, error) {
		series, err := serial.New(ctx, p.allocator, serial.Config{Tag: "serial", Format: "{date}{n:9}"})
		return numericSeries{series}, err
	},
	reserved: func(t *testing.T, db *testdb.DB) int64 {
		return db.Int(t, "SELECT COALESCE(MAX(last_date), 0) FROM allot_serials WHERE tag = 'serial'")*serialsPerDate +
			db.Int(t, "SELECT COALESCE(MAX(last_number), 0) FROM allot_serials WHERE tag = 'serial'")
	},
}

// A numericSeries reads serials that are all digits as IDs.
type numericSeries struct{ series *serial.Series }

func (g numericSeries) Next(ctx context.Context) (int64, error) {
	text, err := g.series.Next(ctx)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(text, 10, 64)
}

func (g numericSeries) Fill(ctx context.Context, ids []int64) error {
	texts := make([]string, len(ids))
	err := g.series.Fill(ctx, texts)
	for i := 0; i < len(ids) && err == nil; i++ {
		ids[i], err = strconv.ParseInt(texts[i], 10, 64)
	}
	return err
}
