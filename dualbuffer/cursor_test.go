package dualbuffer_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"slices"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/allottest"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/expect"
)

func ExampleSequence_Cursor() {
	pool, err := dualbuffer.New(allottest.NewSource(allottest.Tag{Name: "order"}), dualbuffer.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	cursor := pool.Sequence("order").Cursor() // one for each goroutine
	for range 3 {
		fmt.Println(cursor.Next(context.Background()))
	}
	// Output:
	// 1 <nil>
	// 2 <nil>
	// 3 <nil>
}

// takeFromCursor takes n IDs one by one, and returns the last.
func takeFromCursor(t *testing.T, c *dualbuffer.Cursor, n int) (id int64) {
	t.Helper()
	for range n {
		var err error
		if id, err = c.Next(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	return id
}

func TestACursorAloneLeavesNoGapAndADroppedOneASmallOne(t *testing.T) {
	for _, n := range []int{1, 2, 100, 100_000} {
		pool, _ := setUp(t, allottest.Tag{}, 0)
		expect.Equal(t, "the last ID", takeFromCursor(t, pool.Sequence("t").Cursor(), n), int64(n))
		if gap := takeIDs(t, pool, 1) - int64(n) - 1; gap >= int64(min(n, 1<<14)) {
			t.Errorf("%d IDs left a gap of %d", n, gap)
		}
	}
}

func TestACursorFillsFromItsOwnBlockFirst(t *testing.T) {
	pool, _ := setUp(t, allottest.Tag{}, 0)
	c := pool.Sequence("t").Cursor()
	takeFromCursor(t, c, 4) // it now holds 5 to 7
	expect.Equal(t, "another caller's ID", takeIDs(t, pool, 1), 8)
	ids := make([]int64, 5)
	if err := c.Fill(t.Context(), ids); err != nil || !slices.Equal(ids, []int64{5, 6, 7, 9, 10}) {
		t.Errorf("got %v, %v", ids, err)
	}
	expect.Equal(t, "the next ID", takeFromCursor(t, c, 1), 11)
}

func TestACursorDropsItsBlockAtOnceOnSkipAndClose(t *testing.T) {
	for name, next := range map[string]func(*dualbuffer.Cursor) (int64, error){
		"Next": func(c *dualbuffer.Cursor) (int64, error) { return c.Next(t.Context()) },
		"Fill": func(c *dualbuffer.Cursor) (int64, error) {
			var ids [1]int64
			err := c.Fill(t.Context(), ids[:])
			return ids[0], err
		},
	} {
		pool, _ := setUp(t, allottest.Tag{}, 0)
		c := pool.Sequence("t").Cursor()
		takeFromCursor(t, c, 64) // it now holds 65 to 127
		pool.Skip("t", 64)
		if id, err := next(c); id != 65 {
			t.Errorf("%s gave %d, %v after a skip that is behind it", name, id, err)
		}
		pool.Skip("t", 66)
		if id, err := next(c); id <= 66 {
			t.Errorf("%s gave %d, %v after a skip past 66", name, id, err)
		}
		takeFromCursor(t, c, 1)
		_ = pool.Close()
		pool.Skip("t", 67)
		if id, err := next(c); !errors.Is(err, allot.ErrClosed) {
			t.Errorf("%s gave %d, %v after Close", name, id, err)
		}
	}
}

// A topSource has only the last ten IDs.
type topSource struct{ given bool }

func (s *topSource) Reserve(context.Context, string, int64) (allot.Segment, error) {
	if s.given {
		return allot.Segment{}, allot.ErrExhausted
	}
	s.given = true
	return allot.Segment{First: math.MaxInt64 - 9, Last: math.MaxInt64}, nil
}

func TestACursorStopsAtTheLargestID(t *testing.T) {
	c := newPool(t, new(topSource), dualbuffer.Config{}).Sequence("t").Cursor()
	expect.Equal(t, "the last ID", takeFromCursor(t, c, 10), math.MaxInt64)
	if id, err := c.Next(t.Context()); !errors.Is(err, allot.ErrExhausted) {
		t.Errorf("got %d, %v", id, err)
	}
}
