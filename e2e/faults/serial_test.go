package faults

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/serial"
)

// Read as an ID, a serial is its date times this, plus its number.
const serialsPerDate = 1e9

var serials = &scheme{
	name:        "serial",
	requestSize: 4,
	strict:      true,
	open:        openSeries("{date}{n:9}"),
	reserved: func(t *testing.T, db *testdb.DB) int64 {
		return db.Int(t, "SELECT COALESCE(MAX(last_date), 0) FROM allot_serials WHERE tag = 'serial'")*serialsPerDate +
			db.Int(t, "SELECT COALESCE(MAX(last_number), 0) FROM allot_serials WHERE tag = 'serial'")
	},
}

// Outside region 0 a serial must show its region. Here that is one more digit.
var regionalSerials = &scheme{
	name:        "regional serial",
	requestSize: 4,
	strict:      true,
	open:        openSeries("{date}{n:9}-{region}"),
	reserved:    func(t *testing.T, db *testdb.DB) int64 { return 10*serials.reserved(t, db) + 9 },
}

func openSeries(format string) func(context.Context, *process) (allot.Generator, error) {
	return func(ctx context.Context, p *process) (allot.Generator, error) {
		series, err := serial.New(ctx, p.allocator, serial.Config{Tag: "serial", Format: format})
		return numericSeries{series}, err
	}
}

// A numericSeries reads serials as IDs.
type numericSeries struct{ series *serial.Series }

func (g numericSeries) Next(ctx context.Context) (int64, error) {
	text, err := g.series.Next(ctx)
	if err != nil {
		return 0, err
	}
	return serialAsID(text)
}

func (g numericSeries) Fill(ctx context.Context, ids []int64) error {
	texts := make([]string, len(ids))
	err := g.series.Fill(ctx, texts)
	for i := 0; i < len(ids) && err == nil; i++ {
		ids[i], err = serialAsID(texts[i])
	}
	return err
}

func serialAsID(text string) (int64, error) {
	return strconv.ParseInt(strings.ReplaceAll(text, "-", ""), 10, 64)
}
