package browser

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/httpapi"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/ops/doctor"
)

func TestTagsInTroubleComeFirstWithTheRemediesOfDoctor(t *testing.T) {
	t.Parallel()
	s := newSite(t, allocator.Tag{Name: "stopped", Limit: 500_000}, allocator.Tag{Name: "damaged"})
	s.take("stopped", 1)
	expect.NoError(t, s.alloc.Restored(t.Context()))
	s.create(
		allocator.Tag{Name: "a-healthy", NeverUsed: true},
		allocator.Tag{Name: "near", Limit: math.MaxInt32, NeverUsed: true},
		allocator.Tag{Name: "soon", Limit: 4_000_000_000, NeverUsed: true},
		allocator.Tag{Name: "throttled", MaxRate: 1, Step: 1, NeverUsed: true},
	)
	s.take("a-healthy", 1)
	s.db.MustExec(t, "UPDATE id_generator SET step = 0 WHERE biz_tag = 'damaged'")
	s.giveHistory("near", 2_000_000_000, pastDay{})
	s.giveHistory("soon", 1_000_000_000, pastDay{reservations: 1000, reserved: 1e9, issued: 1e9, starts: 1}) // three days from its limit

	b := s.serve(httpapi.Config{})
	b.lists("damaged", "stopped", "near", "soon", "a-healthy")
	b.shows("#attention", "2 failing, 2 with a warning")
	b.shows(row("stopped", ".finding.error"), "allot tag resume")
	b.shows(row("damaged", ".finding.error"), "allot tag set --step")
	b.shows(row("near", ".finding.warning"), "93%", "Raise the limit")
	b.shows(row("soon", ".finding.warning"), "Raise the limit")

	diagnosed := 0
	for _, finding := range doctor.Examine(t.Context(), s.db.DB, expect.WaitLimit, nil) {
		if finding.Code != "" {
			diagnosed++
			asShown := func(text string) string { return strings.ReplaceAll(text[1:], "`", "") } // the first letter is a capital
			b.shows(row(finding.Subject, ".findings"), asShown(finding.Detail), asShown(finding.Remedy))
		}
	}
	expect.Equal(t, "tags that doctor names", diagnosed, 4)

	// The budget allows 600 IDs at once, and then one a second.
	repeat(t, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if err := s.alloc.Fill(ctx, "throttled", make([]int64, 400)); !errors.Is(err, allot.ErrUnavailable) {
			return err
		}
		return nil
	})
	b.shows(row("throttled", ".findings"), "budget", "Raise the max rate")
	b.looksRight("findings")
}
