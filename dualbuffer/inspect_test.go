package dualbuffer_test

import (
	"math/rand/v2"
	"testing"

	"github.com/allot/allot/allottest"
	"github.com/allot/allot/dualbuffer"
)

func TestBufferedStartsAtTheNextID(t *testing.T) {
	pool, err := dualbuffer.New(allottest.NewSource(allottest.Tag{Name: "order", Step: 7}), dualbuffer.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	seq, random := pool.Sequence("order"), rand.New(rand.NewPCG(1, 2))
	if held := seq.Buffered(); len(held) > 0 {
		t.Errorf("an unused tag holds %v", held)
	}
	for range 500 {
		if err := pool.Warm(t.Context(), "order"); err != nil {
			t.Fatal(err)
		}
		held, ids := seq.Buffered(), make([]int64, 1+random.IntN(9))
		if err := seq.Fill(t.Context(), ids); err != nil || len(held) == 0 || held[0].First != ids[0] {
			t.Fatalf("held %v, and then issued %v (%v)", held, ids, err)
		}
	}
}
