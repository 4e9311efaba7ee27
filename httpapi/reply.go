package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/wire"
)

// Header values, shared by all replies so that setting one allocates nothing.
var (
	noStore     = []string{"no-store"}
	jsonType    = []string{"application/json"}
	textType    = []string{"text/plain; charset=utf-8"}
	problemType = []string{"application/problem+json"}
)

// unchunked is the longest body whose length net/http works out by itself.
const unchunked = 2048

func (c call) send(status int, contentType []string, body []byte) error {
	header := c.w.Header()
	header["Content-Type"], header["Cache-Control"] = contentType, noStore
	if len(body) > unchunked {
		header["Content-Length"] = []string{strconv.Itoa(len(body))}
	}
	c.w.WriteHeader(status)
	_, _ = c.w.Write(body) // a caller who has gone leaves a gap, and cannot be told
	return nil
}

func sendJSON[T any](c call, status int, contentType []string, value T) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	c.w.Header().Set("X-Content-Type-Options", "nosniff")
	return c.send(status, contentType, append(body, '\n'))
}

// sendOK sends value as JSON.
func sendOK[T any](c call, value T) error { return sendJSON(c, http.StatusOK, jsonType, value) }

// sendEither sends lines if plain is set, and otherwise value as JSON.
func sendEither[T any](c call, plain bool, value T, lines ...string) error {
	if plain {
		return c.send(http.StatusOK, textType, []byte(strings.Join(lines, "\n")+"\n"))
	}
	return sendOK(c, value)
}

// fail answers with the problem that stands for err.
func (h *Handler) fail(c call, route string, err error) {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		err = errors.Join(allot.ErrUnavailable, err)
	}
	p := wire.ProblemOf(err)
	serverFault := p.Status >= http.StatusInternalServerError && p.Status != http.StatusNotImplemented
	if (serverFault || errors.Is(err, allot.ErrExhausted)) && c.r.Context().Err() == nil && h.complaints.due(p.Type) {
		h.cfg.Logger.Error("allot: a request failed", "route", route, "tag", c.tag, "error", err)
	}
	if serverFault && (c.caller == nil || c.caller.scopes == Draw) {
		// A driver's error names hosts and users.
		p.Detail = p.Title + ": the server's log has the cause"
	}
	switch {
	case p.Status == http.StatusServiceUnavailable:
		c.w.Header().Set("Retry-After", "1")
	case p.Status == http.StatusUnauthorized:
		c.w.Header().Set("WWW-Authenticate", `Bearer realm="allot"`)
	case p.Status != http.StatusForbidden && p.Status != http.StatusMethodNotAllowed && strings.HasPrefix(c.r.URL.Path, "/api/"):
		p.Status = http.StatusInternalServerError // Leaf's one status for a failure
	}
	h.requests.WithLabelValues(route, strconv.Itoa(p.Status)).Inc()
	_ = sendJSON(c, p.Status, problemType, p)
}

// complaints keeps an outage from writing a log line for each request.
type complaints struct {
	mu   sync.Mutex
	last map[string]time.Time // by problem type
}

func (c *complaints) due(kind string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.last[kind]) < 10*time.Second {
		return false
	}
	if c.last == nil {
		c.last = map[string]time.Time{}
	}
	c.last[kind] = time.Now()
	return true
}
