package service

import (
	"context"
	"fmt"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/wire"
	"github.com/allot/allot/serial"
	"github.com/allot/allot/snowflake"
	"github.com/allot/allot/uuids"
)

// A Scheme is one way to make IDs.
type Scheme string

// The schemes. The first three are the modes of a tag.
const (
	Segment   Scheme = "segment"
	Ordered   Scheme = "ordered"
	Redis     Scheme = "redis"
	Serial    Scheme = "serial"
	Ticket    Scheme = "ticket"
	Snowflake Scheme = "snowflake"
	UUID      Scheme = "uuid"
)

// HasTags reports whether the scheme's IDs belong to a tag or a series.
func (s Scheme) HasTags() bool { return s != Ticket && s != Snowflake && s != UUID }

// Generator returns the generator of a scheme whose IDs are integers. A scheme that
// has no tags ignores tag.
func (s *Service) Generator(scheme Scheme, tag string) (allot.Generator, error) {
	var generator allot.Generator
	switch scheme {
	case Segment:
		return s.alloc.Sequence(tag), nil // its buffer counts its traffic
	case Ordered:
		generator = s.alloc.Ordered(tag)
	case Redis:
		if s.cfg.Redis == nil {
			return nil, Off("mode redis", "--redis", "Redis")
		}
		generator = s.cfg.Redis(tag)
	case Ticket:
		if s.cfg.Tickets == nil {
			return nil, Off("tickets", "--tickets", "Tickets")
		}
		generator, tag = s.cfg.Tickets, ""
	case Snowflake:
		if s.cfg.Snowflake == nil {
			return nil, errSnowflakeOff
		}
		generator, tag = s.cfg.Snowflake, ""
	default:
		return nil, fmt.Errorf("%w: the IDs of scheme %s are not integers", allot.ErrInvalid, scheme)
	}
	return &countedGenerator{generator, &s.traffic, trafficKey{scheme, tag}}, nil
}

var errSnowflakeOff = Off("Snowflake IDs", "--snowflake", "Snowflake")

// SnowflakeLayout returns the layout of the server's Snowflake IDs, if it has any.
func (s *Service) SnowflakeLayout() (snowflake.Layout, error) {
	if s.cfg.Snowflake == nil {
		return snowflake.Layout{}, errSnowflakeOff
	}
	return s.cfg.Snowflake.Layout(), nil
}

// Serials returns the next n serials of any series that the database has.
func (s *Service) Serials(ctx context.Context, tag string, n int) ([]string, error) {
	series := s.series.find(tag)
	if series == nil {
		opened, err := serial.New(ctx, s.alloc, serial.Config{Tag: tag})
		if err != nil {
			return nil, err
		}
		series = s.series.add(tag, opened)
	}
	serials := make([]string, n)
	err := series.Fill(ctx, serials)
	s.traffic.record(trafficKey{Serial, tag}, n, err)
	return serials, err
}

// UUIDs returns n UUIDs from next, as text.
func (s *Service) UUIDs(next func() uuids.UUID, n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = next().String()
	}
	s.traffic.record(trafficKey{scheme: UUID}, n, nil)
	return ids
}

// Off returns the error for a scheme that the server was started without. flag turns
// it on in the CLI, and field in httpapi.Config.
func Off(what, flag, field string) error {
	return fmt.Errorf("%w: this server does not serve %s; start it with %s, or set Config.%s", wire.ErrOff, what, flag, field)
}
