// Package service holds what the HTTP API and the Redis protocol share: who may
// do what, how much one request may take, where each scheme's IDs come from, and
// how a failure is logged and reported.
package service

import (
	"log/slog"
	"sync/atomic"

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
	Tickets              allot.Generator
	Snowflake            *snowflake.Generator
	Logger               *slog.Logger
}

// A Service is the state of one server. It is safe for concurrent use.
type Service struct {
	cfg      Config
	alloc    *allocator.Allocator
	access   atomic.Pointer[Access]
	tags     perTag[tagLimits]
	series   perTag[serial.Series]
	traffic  trafficCounts
	failures logLimiter
}

// New returns a service on a. It does no I/O, and its errors wrap [allot.ErrInvalid].
func New(a *allocator.Allocator, cfg Config) (*Service, error) {
	access, err := newAccess(cfg)
	if err != nil {
		return nil, err
	}
	s := &Service{cfg: cfg, alloc: a}
	s.access.Store(access)
	return s, nil
}

// MaxCount returns the most IDs that one request may take.
func (s *Service) MaxCount() int64 { return s.cfg.MaxCount }
