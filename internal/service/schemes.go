package service

import (
	"context"
	"fmt"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/wire"
	"github.com/allot/allot/serial"
	"github.com/allot/allot/snowflake"
)

// A Mode is a way to draw a tag's IDs.
type Mode string

// The modes.
const (
	Segment Mode = "segment"
	Ordered Mode = "ordered"
	Redis   Mode = "redis"
)

// Generator returns where to draw a tag's IDs in a mode.
func (s *Service) Generator(mode Mode, tag string) (allot.Generator, error) {
	switch {
	case mode == Segment:
		return s.alloc.Sequence(tag), nil
	case mode == Ordered:
		return s.alloc.Ordered(tag), nil
	case s.cfg.Redis == nil:
		return nil, Off("mode redis", "--redis", "Redis")
	}
	return s.cfg.Redis(tag), nil
}

// Block returns the last of n consecutive IDs of a tag, in mode Segment or Ordered.
func (s *Service) Block(ctx context.Context, mode Mode, tag string, n int64) (last int64, err error) {
	if err := s.checkCount(tag, n, mode == Segment); err != nil {
		return 0, err
	}
	if mode == Segment {
		block, err := s.alloc.Sequence(tag).Block(ctx, n)
		return block.Last, err
	}
	ids := make([]int64, n)
	if err := s.alloc.Ordered(tag).Fill(ctx, ids); err != nil {
		return 0, err
	}
	// They have a gap only if they took several reservations and another process got in between.
	if ids[n-1]-ids[0] != n-1 {
		return 0, fmt.Errorf("%w: tag %q gave no %d consecutive IDs; ask for fewer, or raise its max rate", allot.ErrUnavailable, tag, n)
	}
	return ids[n-1], nil
}

// Snowflake returns the generator of Snowflake IDs, if the server has one.
func (s *Service) Snowflake() (*snowflake.Generator, error) {
	if s.cfg.Snowflake == nil {
		return nil, Off("Snowflake IDs", "--snowflake", "Snowflake")
	}
	return s.cfg.Snowflake, nil
}

// Series returns any series that the database has.
func (s *Service) Series(ctx context.Context, tag string) (*serial.Series, error) {
	if series := s.series.Find(tag); series != nil {
		return series, nil
	}
	series, err := serial.New(ctx, s.alloc, serial.Config{Tag: tag})
	if err != nil {
		return nil, err
	}
	return s.series.Add(tag, series), nil
}

// Off returns the error for a scheme that the server was started without.
func Off(what, flag, field string) error {
	return fmt.Errorf("%w: this server does not serve %s; start it with %s, or set Config.%s", wire.ErrOff, what, flag, field)
}
