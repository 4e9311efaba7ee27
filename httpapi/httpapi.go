// Package httpapi serves an allocator over HTTP: IDs of every scheme, segments
// for package remote, Leaf's routes, tag administration, Prometheus metrics and
// a dashboard. It is the handler behind `allot serve`, and describes itself at
// /openapi.yaml.
//
// With the zero [Config] it answers only programs on the same machine. Run it
// with [Handler.Serve], which also speaks the Redis protocol. Or mount it under a
// prefix with [http.StripPrefix], on a server of your own that has timeouts.
package httpapi

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/ops/diagnosis"
	"github.com/allot/allot/internal/ops/exporter"
	"github.com/allot/allot/internal/resp"
	"github.com/allot/allot/internal/service"
	"github.com/allot/allot/opaque"
	"github.com/allot/allot/snowflake"
)

// Defaults of [Config].
const (
	DefaultMaxCount   = 10_000
	DefaultMaxSegment = 100_000_000
)

// The highest values that [Config] takes. A segment's size stays exact in JavaScript.
const (
	highestMaxCount   = 1_000_000
	highestMaxSegment = 1<<53 - 1
)

// Config tunes a [Handler]. The zero value works. A scheme that is left out is
// off, and its routes fail with status 501.
type Config struct {
	// Tokens are the bearer tokens to accept. With any, every caller needs one,
	// on loopback too.
	Tokens []Token

	// OpenIDs lets anyone take IDs without a token, as Leaf's clients do.
	// Everything else then needs one, on loopback too.
	OpenIDs bool

	// Guarded says that the application has authenticated each request before it
	// gets here, and that each may do everything. It cannot be combined with Tokens
	// or OpenIDs.
	Guarded bool

	// Hosts lists further names by which callers without a token may reach the
	// server. Other names are refused, to prevent DNS rebinding.
	Hosts []string

	// MaxCount is the most IDs in one reply. Default: [DefaultMaxCount].
	MaxCount int64

	// MaxSegment is the most IDs in a segment for package remote. Default: [DefaultMaxSegment].
	MaxSegment int64

	// Redis returns the generator of a tag in mode redis: the Sequence method of
	// a redisid.Dispenser.
	Redis func(tag string) allot.Generator

	// Tickets is the generator of package autoinc.
	Tickets allot.Generator

	// Snowflake is the generator of Snowflake IDs.
	Snowflake *snowflake.Generator

	// LeafSnowflake is your word that Snowflake's IDs sort above all that Leaf made,
	// so that Leaf's clients may have them. A generator with Leaf's layout, or with
	// an ID as its floor, needs no such word: see [snowflake.Generator.SortsAboveLeaf].
	LeafSnowflake bool

	// Opaque and Prefixed hold the codecs of each tag that has public IDs: short
	// ones, and those such as ord_…. A tag may have both.
	Opaque   map[string]*opaque.Codec
	Prefixed map[string]*opaque.Prefixed

	// Events are what the dashboard lists as recent failovers and errors.
	// Default: only the handler's own errors.
	Events *Events

	// Logger gets failed requests: at most one of each type every ten seconds.
	// Default: [slog.Default].
	Logger *slog.Logger
}

// A Handler is the HTTP API. It is safe for concurrent use.
type Handler struct {
	cfg     Config
	service *service.Service
	alloc   *allocator.Allocator
	monitor *diagnosis.Monitor // shared by /readyz, the metrics and the dashboard
	guard   *guard
	mux     *http.ServeMux
	hot     []*endpoint

	floors    *allocator.Floors
	lastCheck service.Cached[databaseCheck] // for /readyz
	dashboard *dashboard

	requests *prometheus.CounterVec
	commands *prometheus.CounterVec // of the Redis protocol
	scrape   http.Handler
}

// New returns a handler for a. It does no I/O, and its errors wrap
// [allot.ErrInvalid].
func New(a *allocator.Allocator, cfg Config) (*Handler, error) {
	cfg.MaxCount = cmp.Or(cfg.MaxCount, DefaultMaxCount)
	cfg.MaxSegment = cmp.Or(cfg.MaxSegment, DefaultMaxSegment)
	switch {
	case a == nil:
		return nil, fmt.Errorf("%w: the allocator is nil", allot.ErrInvalid)
	case cfg.LeafSnowflake && cfg.Snowflake == nil:
		return nil, fmt.Errorf("%w: LeafSnowflake is set; give Snowflake too", allot.ErrInvalid)
	case cfg.MaxCount < 1 || cfg.MaxCount > highestMaxCount:
		return nil, fmt.Errorf("%w: the max count is %d; give 1 to %d", allot.ErrInvalid, cfg.MaxCount, highestMaxCount)
	case cfg.MaxSegment < 1 || cfg.MaxSegment > highestMaxSegment:
		return nil, fmt.Errorf("%w: the max segment is %d; give 1 to %d", allot.ErrInvalid, cfg.MaxSegment, int64(highestMaxSegment))
	}
	if cfg.Snowflake != nil && cfg.Snowflake.SortsAboveLeaf() {
		cfg.LeafSnowflake = true
	}
	cfg.Opaque, cfg.Prefixed = maps.Clone(cfg.Opaque), maps.Clone(cfg.Prefixed)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	if cfg.Events == nil {
		cfg.Events = new(Events)
		cfg.Logger = cfg.Events.Tee(cfg.Logger)
	}
	shared, err := service.New(a, service.Config{
		Tokens: serviceTokens(cfg.Tokens), OpenIDs: cfg.OpenIDs, Guarded: cfg.Guarded,
		MaxCount: cfg.MaxCount, MaxSegment: cfg.MaxSegment, Redis: cfg.Redis, Tickets: cfg.Tickets, Snowflake: cfg.Snowflake, Logger: cfg.Logger,
	})
	if err != nil {
		return nil, err
	}
	guard, err := newGuard(shared, cfg)
	if err != nil {
		return nil, err
	}

	h := &Handler{
		service: shared, cfg: cfg, alloc: a, monitor: diagnosis.NewMonitor(a), guard: guard,
		floors: a.WatchFloors(), commands: resp.NewCommandCounter(),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "allot_http_requests_total", Help: "Requests answered, by route and status.",
		}, []string{"route", "code"}),
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(h.requests, h.commands, exporter.New(a, h.monitor),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	h.scrape = promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
	h.mount()

	h.dashboard = newDashboard(a, shared, h.monitor)
	return h, nil
}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The busiest routes skip the mux. Going through it takes the server about 6% more
	// processor time for a request for one ID.
	if r.URL.RawPath == "" && (r.Method == http.MethodGet || r.Method == http.MethodPost) {
		for _, e := range h.hot {
			if tag, ok := strings.CutPrefix(r.URL.Path, strings.TrimSuffix(e.path, "{tag}")); ok && tag != "" && !strings.Contains(tag, "/") {
				r.Pattern = e.path
				h.serve(e, w, r, tag)
				return
			}
		}
	}
	h.mux.ServeHTTP(w, r)
}

// Close stops the handler's background work. It leaves the allocator and the
// generators open.
func (h *Handler) Close() {
	h.floors.Close()
	h.dashboard.close()
}
