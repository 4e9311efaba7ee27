package cli

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/autoinc"
	"github.com/allot/allot/httpapi"
	"github.com/allot/allot/opaque"
	"github.com/allot/allot/redisid"
	"github.com/allot/allot/snowflake"
)

// schemes are the flags of what a server gives only when asked to. Snowflake is
// among them because the first lease fixes the database's layout for good.
type schemes struct {
	tickets, snowflake bool
	snowflakeConfig    func() (snowflake.Config, error)
	opaque             []string
	prefixes           prefixSettings
}

func (a *app) schemeFlags(c *cobra.Command) *schemes {
	s := &schemes{snowflakeConfig: a.snowflakeFlags(c, "")}
	c.Flags().BoolVar(&s.tickets, "tickets", false, "serve AUTO_INCREMENT tickets")
	c.Flags().BoolVar(&s.snowflake, "snowflake", false, "lease a worker, and serve Snowflake IDs")
	c.Flags().StringArrayVar(&s.opaque, "opaque", nil, "serve a tag's public IDs under ALLOT_KEY: `TAG=WIDTH`, as in order=12digits or order=53bits")
	s.prefixes.addFlag(c)
	redisFlags(c)
	return s
}

var opaqueSetting = regexp.MustCompile(`(?i)^(.*)=\s*(\d{1,2})[\s-]*(digit|bit)s?\s*$`)

func (s *schemes) codecs() (map[string]*opaque.Codec, error) {
	codecs := map[string]*opaque.Codec{}
	for _, setting := range s.opaque {
		match := opaqueSetting.FindStringSubmatch(setting)
		if match == nil {
			// The text is not echoed: it may be the key, given by mistake.
			return nil, fmt.Errorf("%w: --opaque takes TAG=WIDTH, as in order=12digits or order=53bits", allot.ErrInvalid)
		}
		tag := tagArg(match[1])
		if codecs[tag] != nil {
			return nil, fmt.Errorf("%w: --opaque names tag %q twice; a tag has one width", allot.ErrInvalid, tag)
		}
		width, err := strconv.Atoi(match[2])
		if err != nil {
			return nil, err
		}
		cfg := opaque.Config{Digits: width}
		if strings.EqualFold(match[3], "bit") {
			cfg = opaque.Config{Bits: width}
		}
		if codecs[tag], err = newCodec(tag, cfg); err != nil {
			return nil, fmt.Errorf("--opaque: %w", err)
		}
	}
	return codecs, nil
}

// withSchemes adds the schemes that are on to cfg, for the length of f.
func (a *app) withSchemes(c *cobra.Command, s *schemes, alloc *allocator.Allocator, cfg httpapi.Config, f func(httpapi.Config) error) (err error) {
	for _, flag := range []string{"layout", "floor", "workers", "rollback", "max-wait"} {
		if c.Flags().Changed(flag) && !s.snowflake {
			return fmt.Errorf("%w: --%s is for Snowflake IDs; add --snowflake", allot.ErrInvalid, flag)
		}
	}
	if cfg.Opaque, err = s.codecs(); err != nil {
		return err
	}
	if cfg.Prefixed, err = s.prefixes.codecs(); err != nil {
		return err
	}
	if s.tickets {
		if cfg.Tickets, err = autoinc.New(c.Context(), alloc, autoinc.Config{}); err != nil {
			return err
		}
	}
	if s.snowflake {
		lease, err := s.snowflakeConfig()
		if err == nil && lease.Layout == (snowflake.Layout{}) {
			lease.Layout, err = snowflake.LayoutOf(c.Context(), alloc)
		}
		if err == nil {
			cfg.Snowflake, err = snowflake.Lease(c.Context(), alloc, lease)
		}
		if err != nil {
			return err
		}
		defer func() {
			if err := cfg.Snowflake.Close(); err != nil {
				a.log.Warn("allot: the worker stays reserved until its lease ends", "error", err)
			}
		}()
	}
	return a.withRedis(c, alloc, func(redis *redisid.Dispenser) error {
		if redis != nil {
			cfg.Redis = redis.Sequence
		}
		return f(cfg)
	})
}
