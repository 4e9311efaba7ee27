// Package service holds what the HTTP API and the Redis protocol share: who may
// do what, how much one request may take, where each scheme's IDs come from, and
// how a failure is logged and told.
package service

import (
	"log/slog"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/serial"
	"github.com/allot/allot/snowflake"
)

// Config holds the fields of httpapi.Config that both protocols use. That type
// describes them, and sets their defaults.
type Config struct {
	Tokens               []Token
	OpenIDs, Guarded     bool
	MaxCount, MaxSegment int64
	Redis                func(tag string) allot.Generator
	Snowflake            *snowflake.Generator
	Logger               *slog.Logger
}

// A Service is the state of one server. It is safe for concurrent use.
type Service struct {
	// Metrics is what /metrics serves. Each protocol registers its own there.
	Metrics *prometheus.Registry

	cfg      Config
	alloc    *allocator.Allocator
	access   atomic.Pointer[Access]
	tags     perTag[tagLimits]
	series   perTag[serial.Series]
	failures logLimiter
}

// New returns a service on a. It does no I/O, and its errors wrap [allot.ErrInvalid].
func New(a *allocator.Allocator, cfg Config) (*Service, error) {
	access, err := newAccess(cfg)
	if err != nil {
		return nil, err
	}
	s := &Service{Metrics: prometheus.NewRegistry(), cfg: cfg, alloc: a}
	s.access.Store(access)
	return s, nil
}

// MaxCount returns the most IDs that one request may draw.
func (s *Service) MaxCount() int64 { return s.cfg.MaxCount }

// A Ref, embedded in a public type, lets Allot's other packages reach its service
// through [Of] without the service becoming public.
type Ref struct{ s *Service }

// NewRef returns a Ref to s.
func NewRef(s *Service) Ref { return Ref{s} }

func (r Ref) held() *Service { return r.s }

// Of returns the service of an *httpapi.Handler.
func Of(holder interface{ held() *Service }) *Service { return holder.held() }
