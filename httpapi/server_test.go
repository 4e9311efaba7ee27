package httpapi

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/internal/wire"
	"github.com/allot/allot/migrations"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var loadDescription = sync.OnceValues(func() (*openapi3.T, error) { return openapi3.NewLoader().LoadFromData(description) })

// A server is a handler on a real database with the tag "order". Each reply that
// a test gets from it is checked against openapi.yaml.
type server struct {
	*Handler
	t      testing.TB
	db     *testdb.DB
	alloc  *allocator.Allocator
	events *Events
}

func newServer(t testing.TB, cfg Config) *server {
	return openOn(t, testdb.New(t, testdb.SQLite), 0).with(cfg)
}

func openOn(t testing.TB, db *testdb.DB, timeout time.Duration) *server {
	t.Helper()
	s := &server{t: t, db: db, events: new(Events)}
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	var err error
	s.alloc, err = allocator.Open(t.Context(), db.Driver, db.DSN, allocator.Config{Timeout: timeout, Logger: s.logger()})
	expect.NoError(t, err)
	t.Cleanup(func() { _ = s.alloc.Close() })
	s.create(allocator.Tag{Name: "order"})
	return s
}

func (s *server) logger() *slog.Logger { return s.events.Tee(slog.New(slog.DiscardHandler)) }

// with returns a server with another handler on the same allocator.
func (s server) with(cfg Config) *server {
	cfg.Events, cfg.Logger = s.events, s.logger()
	s.Handler = expect.Value(New(s.alloc, cfg))
	s.t.Cleanup(s.Close)
	return &s
}

func (s *server) create(tags ...allocator.Tag) {
	s.t.Helper()
	for _, tag := range tags {
		expect.NoError(s.t, s.alloc.CreateTag(s.t.Context(), tag))
	}
}

type reply struct {
	*httptest.ResponseRecorder
	t       testing.TB
	request string
}

// do sends "METHOD /target" or "METHOD /target BODY" from loopback, with headers
// written "Name: value". The headers Host and Peer set those of the request.
func (s *server) do(request string, headers ...string) reply {
	s.t.Helper()
	parts := append(strings.SplitN(request, " ", 3), "")
	r := httptest.NewRequestWithContext(s.t.Context(), parts[0], parts[1], strings.NewReader(parts[2]))
	r.Host, r.RemoteAddr = "localhost:8080", "127.0.0.1:50000"
	for _, line := range headers {
		switch name, value, _ := strings.Cut(line, ": "); name {
		case "Host":
			r.Host = value
		case "Peer":
			r.RemoteAddr = value
		default:
			r.Header.Set(name, value)
		}
	}
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	if got := w.Header().Get("Cache-Control"); got != "no-store" {
		s.t.Errorf("%.80s: Cache-Control is %q", request, got)
	}

	doc := expect.Value(loadDescription())
	if item := doc.Paths.Value(strings.TrimSuffix(r.Pattern, "/{$}")); item != nil && item.GetOperation(r.Method) != nil {
		route := &routers.Route{Spec: doc, PathItem: item, Method: r.Method, Operation: item.GetOperation(r.Method)}
		err := openapi3filter.ValidateResponse(s.t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: &openapi3filter.RequestValidationInput{Request: r, Route: route},
			Status:                 w.Code, Header: w.Header(), Body: io.NopCloser(bytes.NewReader(w.Body.Bytes())),
		})
		if err != nil {
			s.t.Errorf("%.80s: the reply is not as openapi.yaml says: %v", request, err)
		}
	}
	return reply{w, s.t, request}
}

// is checks the status, and that the body holds each of parts.
func (r reply) is(status int, parts ...string) reply {
	r.t.Helper()
	if r.Code != status {
		r.t.Fatalf("%.80s: status %d, want %d: %.400s", r.request, r.Code, status, r.Body)
	}
	for _, part := range parts {
		if !strings.Contains(r.Body.String(), part) {
			r.t.Fatalf("%.80s: no %q in %.800s", r.request, part, r.Body)
		}
	}
	if status >= http.StatusBadRequest && decode[wire.Problem](r).Status != status {
		r.t.Fatalf("%.80s: the problem's status is not %d: %s", r.request, status, r.Body)
	}
	return r
}

func (r reply) equals(body string) {
	r.t.Helper()
	if r.is(http.StatusOK).Body.String() != body {
		r.t.Fatalf("%.80s: got %q, want %q", r.request, r.Body, body)
	}
}

func decode[T any](r reply) (value T) {
	r.t.Helper()
	expect.NoError(r.t, json.Unmarshal(r.Body.Bytes(), &value))
	return value
}
