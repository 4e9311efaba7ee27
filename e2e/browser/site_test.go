package browser

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/httpapi"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

// A site is an allocator on a database, and the server in front of it.
type site struct {
	t      *testing.T
	db     *testdb.DB
	alloc  *allocator.Allocator
	events *httpapi.Events
	server *httptest.Server
	url    string // of the dashboard, which is under a prefix

	// Requests wait while a test holds one of these, as they would on a frozen server
	// or a slow database.
	reads, writes sync.RWMutex
}

func migrated(t *testing.T, db *testdb.DB) *testdb.DB {
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	return db
}

// newSite returns a site on a new SQLite database that has these tags.
func newSite(t *testing.T, tags ...allocator.Tag) *site {
	s := connect(t, migrated(t, testdb.New(t, testdb.SQLite)))
	s.create(tags...)
	return s
}

// connect returns a site on a database that has been migrated. It does not serve yet.
func connect(t *testing.T, db *testdb.DB) *site {
	s := &site{t: t, db: db, events: new(httpapi.Events)}
	s.alloc = expect.Value(allocator.Open(t.Context(), db.Driver, db.DSN, allocator.Config{Logger: s.logger()}))
	t.Cleanup(func() { _ = s.alloc.Close() }) // its error means only that a gap was left
	return s
}

func (s *site) logger() *slog.Logger { return s.events.Tee(slog.New(slog.DiscardHandler)) }

func (s *site) create(tags ...allocator.Tag) {
	s.t.Helper()
	for _, tag := range tags {
		expect.NoError(s.t, s.alloc.CreateTag(s.t.Context(), tag))
	}
}

func (s *site) tag(name string) allocator.TagInfo {
	return expect.Value(s.alloc.Tag(s.t.Context(), name))
}

func (s *site) take(tag string, count int) {
	s.t.Helper()
	expect.NoError(s.t, s.alloc.Fill(s.t.Context(), tag, make([]int64, count)))
}

func (s *site) handler(cfg httpapi.Config) http.Handler {
	cfg.Events, cfg.Logger = s.events, s.logger()
	h := expect.Value(httpapi.New(s.alloc, cfg))
	s.t.Cleanup(h.Close)
	return h
}

// serve starts the server, and opens its dashboard.
func (s *site) serve(cfg httpapi.Config) tab {
	s.t.Helper()
	h := http.StripPrefix("/allot", s.handler(cfg))
	s.server = listen(s.t, func(w http.ResponseWriter, r *http.Request) {
		gate := &s.writes
		if r.Method == http.MethodGet {
			gate = &s.reads
		}
		gate.RLock()
		defer gate.RUnlock()
		h.ServeHTTP(w, r)
	})
	s.url = s.server.URL + "/allot/"
	return openTab(s.t, s.url)
}

// hold makes requests wait at a gate until release is called, or the test ends.
func (s *site) hold(gate *sync.RWMutex) (release func()) {
	gate.Lock()
	release = sync.OnceFunc(gate.Unlock)
	s.t.Cleanup(release)
	return release
}

func listen(t *testing.T, h http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server
}

// get returns the body of a reply, which must have the status.
func get(t *testing.T, url string, status int) string {
	t.Helper()
	response := expect.Value(http.Get(url))
	defer response.Body.Close()
	body := string(expect.Value(io.ReadAll(response.Body)))
	expect.Equal(t, "the status with the body "+body, response.StatusCode, status)
	return body
}

// repeat calls f ten times a second until stop is called, or the test ends.
func repeat(t *testing.T, f func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			if err := f(ctx); err != nil && ctx.Err() == nil {
				t.Error(err)
				return
			}
		}
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

// A pastDay is the traffic that a tag's row records.
type pastDay struct {
	reservations, reserved, issued float64
	starts, closes                 float64 // of processes
}

// wastefulDay is that of a tag with a step of 100,000, whose processes each issue 240 IDs.
var wastefulDay = pastDay{reservations: 40, reserved: 4e6, issued: 9600, starts: 40, closes: 40}

// giveHistory sets a tag's counter, and the traffic that led there.
func (s *site) giveHistory(tag string, maxID int64, day pastDay) {
	s.db.MustExec(s.t, `UPDATE id_generator SET max_id = ?, usage_reservations = ?, usage_reserved = ?, usage_issued = ?,
		usage_starts = ?, usage_closes = ?, usage_seconds = 86400, usage_ms = ? WHERE biz_tag = ?`,
		maxID, day.reservations, day.reserved, day.issued, day.starts, day.closes, time.Now().UnixMilli(), tag)
}
