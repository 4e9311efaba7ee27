package importer

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/allot/allot/internal/core/counter"
)

func TestAnAcceptedTagStartsAboveBothCountersAndUnderItsLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := rapid.Int64Range(0, math.MaxInt64)
		c := sourceCounter{last: id.Draw(t, "last"), step: rapid.Int64Range(1, math.MaxInt32).Draw(t, "step")}
		c.largest = c.step
		req := Request{System: TinyID, Ahead: rapid.Ptr(id, true).Draw(t, "ahead"), Limit: rapid.Ptr(id, true).Draw(t, "limit")}
		var row counter.Row
		if rapid.Bool().Draw(t, "exists") {
			row = counter.Row{Tag: "a", MaxID: id.Draw(t, "max_id"), Settings: counter.Settings{Step: 1}}
		}
		o := decide(req, "a", c, row, Record{})
		if o.Action == Refuse {
			return
		}
		if o.Fence < c.last || o.Fence < row.MaxID || o.Fence >= o.settings.Highest() {
			t.Fatalf("got %+v", o)
		}
		if req.Ahead == nil && (o.Fence-c.last)/c.largest < defaultReservations {
			t.Fatalf("%+v leaves too little room for reservations of %d", o, c.largest)
		}
	})
}
