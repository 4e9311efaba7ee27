package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/ops/diagnosis"
	"github.com/allot/allot/internal/service"
	"github.com/allot/allot/internal/wire"
)

const (
	// checkTimeout is how long a check of the database may take before it counts as an outage.
	checkTimeout = 10 * time.Second

	// lastCheckValid is how long a check's result stands while the next one is still
	// running. A check takes several round trips, so with a distant database it can
	// outlast a probe. Without the last result, such a server would never be ready.
	lastCheckValid = 30 * time.Second
)

// A databaseCheck is the result of one diagnosis of the database.
type databaseCheck struct {
	findings []diagnosis.Finding
	at       time.Time
}

// live answers /healthz.
func live(c call) error { return c.send(http.StatusOK, textType, []byte("ok\n")) }

// ready answers /readyz. It fails only when the server can issue no IDs at all. If it
// failed as soon as one tag ran out in an outage, every server would fail at about the
// same time, and the tags that still have IDs in memory would be cut off too.
func (h *Handler) ready(c call) error {
	finding, found := h.databaseError()
	if !found || h.hasIDsInMemory(c.r.Context()) {
		return live(c)
	}
	cause := allot.ErrUnavailable
	if finding.Err != nil {
		cause = fmt.Errorf("%w: %w", cause, finding.Err)
	}
	detail := fmt.Sprintf("%v: no ID is in memory, and %s; %s", allot.ErrUnavailable, finding.Message, finding.Remedy)
	return &service.ExplainedError{Detail: detail, Err: cause}
}

// databaseError returns the finding that stops reservations, if there is one. It waits
// for the database for less than a second.
func (h *Handler) databaseError() (finding diagnosis.Finding, found bool) {
	check, late := h.lastCheck.Get(service.ShortWait, func(ctx context.Context) (databaseCheck, error) {
		ctx, cancel := context.WithTimeout(ctx, checkTimeout)
		defer cancel()
		findings := h.monitor.Database(ctx)
		return databaseCheck{findings, time.Now()}, nil
	})
	if late != nil && time.Since(check.at) > lastCheckValid {
		return h.monitor.Explain(late), true
	}
	for _, finding := range check.findings {
		if finding.Severity == diagnosis.Error {
			return finding, true
		}
	}
	return diagnosis.Finding{}, false
}

// hasIDsInMemory reports whether the server can issue any ID without the database.
func (h *Handler) hasIDsInMemory(ctx context.Context) bool {
	if slices.ContainsFunc(h.alloc.Stats().Tags, func(s dualbuffer.Stats) bool { return s.Current+s.Preloaded > 0 }) {
		return true
	}
	if h.cfg.Snowflake == nil {
		return false
	}
	// Find out whether the lease still holds by taking an ID, which costs nothing to throw away.
	ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	_, err := h.cfg.Snowflake.Next(ctx)
	return err == nil
}

func (h *Handler) metrics(c call) error {
	if c.caller.Limited() {
		return fmt.Errorf("%w: the metrics cover every tag; use a token that is not limited to some", wire.ErrForbidden)
	}
	c.w.Header()["Cache-Control"] = noStore
	h.scrape.ServeHTTP(c.w, c.r)
	return nil
}
