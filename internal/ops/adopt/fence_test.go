package adopt

import (
	"errors"
	"testing"

	"pgregory.net/rapid"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/ops/catalog"
)

// newMove returns a move that is about to begin, for a column whose IDs have reached highest.
func newMove(d sqltext.Dialect, columnType string, highest int64) *move {
	return &move{d: d, Adoption: Adoption{Stage: Planned, Native: highest}, key: key{highest: highest, narrowest: catalog.Column{Type: columnType}}}
}

func TestTheDefaultFencesAreThoseOfTheManual(t *testing.T) {
	for _, c := range []struct {
		columnType     string
		highest, fence int64
	}{
		{"bigint", 48_211, 100_000_000},
		{"int", 48_211, 100_000_000},
		{"bigint", 3_000_000_000, 6_000_000_000},
		{"int", 1_500_000_000, 1_660_000_000},
	} {
		expect.Equal(t, "the fence", expect.Value(newMove(sqltext.MySQL, c.columnType, c.highest).chooseFence(0)), c.fence)
	}
}

func TestAFenceLeavesBothSidesRoomAndKeepsTheTagOnItsOwn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := rapid.SampledFrom([]sqltext.Dialect{sqltext.MySQL, sqltext.Postgres}).Draw(t, "dialect")
		column := catalog.Column{Type: rapid.SampledFrom([]string{"smallint", "int", "int unsigned", "bigint"}).Draw(t, "type")}
		end := column.Capacity()
		highest := rapid.Int64Range(0, end).Draw(t, "highest")
		asked := rapid.OneOf(rapid.Just[int64](0), rapid.Int64Range(1, end)).Draw(t, "asked")
		m := newMove(d, column.Type, highest)
		fence, err := m.chooseFence(asked)
		if err != nil {
			if !errors.Is(err, allot.ErrExhausted) && !errors.Is(err, allot.ErrInvalid) {
				t.Fatal(err)
			}
			if asked == 0 && end-highest >= 1000 {
				t.Fatalf("refused with %d IDs left: %v", end-highest, err)
			}
			return
		}
		if fence-highest < minRoom || end-fence < minRoom || (asked == 0 && fence-highest > (end-highest)/4) {
			t.Fatalf("the fence is %d", fence)
		}
		m.Fence = fence
		past, limit := m.tagRange(highest)
		onItsSide := past >= fence
		if d.IsMySQL() {
			onItsSide = past >= highest && past < limit && limit < fence
		}
		if !onItsSide {
			t.Fatalf("with the fence at %d, the tag starts past %d and ends at %d", fence, past, limit)
		}
	})
}
