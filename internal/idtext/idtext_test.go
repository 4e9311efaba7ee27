package idtext

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

func TestAppendAgreesWithFmt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sep := rapid.SampledFrom([]string{"\n", `","`, ""}).Draw(t, "sep")
		var ids []int64
		want := "["
		for _, first := range rapid.SliceOf(rapid.Int64()).Draw(t, "runs") {
			for i := range rapid.Int64Range(1, 25).Draw(t, "length") {
				ids = append(ids, first+i)
				want += fmt.Sprint(first+i) + sep
			}
		}
		if got := string(Append([]byte("["), ids, sep)); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
