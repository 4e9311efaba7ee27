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

// Snowflake returns the generator of Snowflake IDs, if the server has one.
func (s *Service) Snowflake() (*snowflake.Generator, error) {
	if s.cfg.Snowflake == nil {
		return nil, Off("Snowflake IDs", "--snowflake", "Snowflake")
	}
	return s.cfg.Snowflake, nil
}

// Series returns any series that the database has.
func (s *Service) Series(ctx context.Context, tag string) (*serial.Series, error) {
	if series := s.series.find(tag); series != nil {
		return series, nil
	}
	series, err := serial.New(ctx, s.alloc, serial.Config{Tag: tag})
	if err != nil {
		return nil, err
	}
	return s.series.add(tag, series), nil
}

// Off returns the error for a scheme that the server was started without.
func Off(what, flag, field string) error {
	return fmt.Errorf("%w: this server does not serve %s; start it with %s, or set Config.%s", wire.ErrOff, what, flag, field)
}
