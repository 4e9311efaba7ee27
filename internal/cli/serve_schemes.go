package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/autoinc"
	"github.com/allot/allot/httpapi"
	"github.com/allot/allot/redisid"
	"github.com/allot/allot/snowflake"
)

// schemes holds the flags of the schemes that are off by default. Snowflake is off
// because the first lease fixes the database's layout for good.
type schemes struct {
	tickets, snowflake bool
	snowflakeConfig    func() (snowflake.Config, error)
	opaque, prefixes   []string
}

func (a *app) schemeFlags(c *cobra.Command) *schemes {
	s := &schemes{snowflakeConfig: a.snowflakeFlags(c, "")}
	c.Flags().BoolVar(&s.tickets, "tickets", false, "serve AUTO_INCREMENT tickets")
	c.Flags().BoolVar(&s.snowflake, "snowflake", false, "lease a worker, and serve Snowflake IDs")
	c.Flags().StringArrayVar(&s.opaque, "opaque", nil, "serve a tag's public IDs under ALLOT_KEY: `TAG=WIDTH`, as in order=12digits or order=53bits")
	c.Flags().StringArrayVar(&s.prefixes, "opaque-prefix", nil, "serve a tag's prefixed public IDs under ALLOT_KEY: `TAG=PREFIX`, as in order=ord")
	redisFlags(c)
	return s
}

// withSchemes opens the schemes that are on, calls f with them added to cfg, and then
// closes them.
func (a *app) withSchemes(c *cobra.Command, s *schemes, alloc *allocator.Allocator, cfg httpapi.Config, f func(httpapi.Config) error) (err error) {
	for _, flag := range []string{"layout", "floor", "workers", "rollback", "max-wait"} {
		if c.Flags().Changed(flag) && !s.snowflake {
			return fmt.Errorf("%w: --%s is for Snowflake IDs; add --snowflake", allot.ErrInvalid, flag)
		}
	}
	if cfg.Opaque, err = opaqueCodecs(s.opaque); err != nil {
		return err
	}
	if cfg.Prefixed, err = prefixedCodecs(s.prefixes); err != nil {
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
