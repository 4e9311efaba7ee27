package httpapi

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
)

// Header values, shared by all replies so that setting one allocates nothing.
var (
	noStore     = []string{"no-store"}
	jsonType    = []string{"application/json"}
	textType    = []string{"text/plain; charset=utf-8"}
	problemType = []string{"application/problem+json"}
)

// maxUnchunked is the longest body for which net/http sets Content-Length by itself.
// Without that header, it sends a longer body in chunks.
const maxUnchunked = 2048

func (c call) send(status int, contentType []string, body []byte) error {
	header := c.w.Header()
	header["Content-Type"], header["Cache-Control"] = contentType, noStore
	if len(body) > maxUnchunked {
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

// sendTextOrJSON sends lines if asText is set, and otherwise value as JSON.
func sendTextOrJSON[T any](c call, asText bool, value T, lines ...string) error {
	if asText {
		return c.send(http.StatusOK, textType, []byte(strings.Join(lines, "\n")+"\n"))
	}
	return sendOK(c, value)
}

// fail answers with err as an RFC 9457 problem.
func (h *Handler) fail(c call, route string, err error) {
	p := h.service.Report(c.r.Context(), route, c.tag, err)
	if c.showCause {
		p.Detail = err.Error()
	}
	// Count the status before it is changed to 500 for Leaf's routes, so that a caller's
	// mistake does not look like the server's in the metrics.
	h.requests.WithLabelValues(route, strconv.Itoa(p.Status)).Inc()
	switch {
	case p.Status == http.StatusServiceUnavailable:
		c.w.Header().Set("Retry-After", "1")
	case p.Status == http.StatusUnauthorized:
		c.w.Header().Set("WWW-Authenticate", `Bearer realm="allot"`)
	case p.Status != http.StatusForbidden && p.Status != http.StatusMethodNotAllowed && strings.HasPrefix(c.r.URL.Path, "/api/"):
		p.Status = http.StatusInternalServerError // Leaf's one status for a failure
	}
	_ = sendJSON(c, p.Status, problemType, p)
}
