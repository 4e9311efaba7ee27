package ordertest

import (
	"testing"

	"github.com/anishathalye/porcupine"
	"pgregory.net/rapid"
)

// Porcupine's search is too slow for long histories, so it vouches for Check on short ones.
func TestCheckAgreesWithPorcupine(t *testing.T) {
	counter := porcupine.Model{
		Init: func() any { return int64(0) },
		Step: func(last, _, id any) (bool, any) { return id.(int64) > last.(int64), id },
	}
	verdicts := map[bool]int{}
	rapid.Check(t, func(t *rapid.T) {
		times := rapid.Permutation([]int64{1, 2, 3, 4, 5, 6, 7, 8}).Draw(t, "times")
		var calls []Call
		var history []porcupine.Operation
		for i := range rapid.IntRange(1, 4).Draw(t, "calls") {
			c := Call{Start: min(times[2*i], times[2*i+1]), End: max(times[2*i], times[2*i+1])}
			first := rapid.Int64Range(0, 30).Draw(t, "first")
			c.IDs = []int64{first, first + 3}[:rapid.IntRange(1, 2).Draw(t, "n")]
			for _, id := range c.IDs {
				history = append(history, porcupine.Operation{Call: c.Start, Return: c.End, Output: id})
			}
			calls = append(calls, c)
		}
		want := porcupine.CheckOperations(counter, history)
		verdicts[want]++
		if err := Check(calls); (err == nil) != want {
			t.Fatalf("Check(%v) = %v; porcupine says %v", calls, err, want)
		}
	})
	if verdicts[true] == 0 || verdicts[false] == 0 {
		t.Fatalf("the histories were all of one kind: %v", verdicts)
	}
}
