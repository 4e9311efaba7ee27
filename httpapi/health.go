package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/service"
	"github.com/allot/allot/internal/wire"
)

func live(c call) error { return c.send(http.StatusOK, textType, []byte("ok\n")) }

// ready fails only when the server can give no IDs at all. In an outage every
// server sees the same dry tag, and failing for it would cut off the other tags.
func (h *Handler) ready(c call) error {
	_, err := h.ping.Get(service.ShortWait, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, h.alloc.Check(ctx)
	})
	if err != nil && !h.hasRunway(c.r.Context()) {
		return err
	}
	return live(c)
}

func (h *Handler) hasRunway(ctx context.Context) bool {
	if slices.ContainsFunc(h.alloc.Stats().Tags, func(s dualbuffer.Stats) bool { return s.Current+s.Preloaded > 0 }) {
		return true
	}
	if h.cfg.Snowflake == nil {
		return false
	}
	// A Snowflake ID costs nothing to throw away.
	ctx, cancel := context.WithTimeout(ctx, service.ShortWait/8)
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
