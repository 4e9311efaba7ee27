package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/redisid"
)

func (a *app) nextCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "next TAG",
		Short: "Print new IDs of a tag, one a line",
		Example: `  allot next order -n 5 --create
  allot next order -n 10000000 > ids.txt
  allot next invoice --mode ordered
  allot next message --mode redis --redis redis://localhost`,
		Args:              takes("TAG"),
		ValidArgsFunction: a.completeTag,
	}
	n := countFlag(c)
	create := c.Flags().Bool("create", false, "migrate the database and add the tag if they are missing")
	mode := choiceFlag(c, "mode", "ordered and redis IDs rise across processes; segment is the fastest", "segment", "ordered", "redis")
	redisFlags(c)
	c.RunE = func(c *cobra.Command, args []string) error {
		switch {
		case *mode == "redis" && !redisIsNamed(c):
			return fmt.Errorf("%w: --mode redis needs a Redis; name one with --redis or ALLOT_REDIS", allot.ErrInvalid)
		case *mode != "redis" && (c.Flags().Changed("redis") || c.Flags().Changed("redis-prefix")):
			return fmt.Errorf("%w: %s IDs do not come from Redis; add --mode redis, or leave the Redis flags out", allot.ErrInvalid, *mode)
		}
		tag := tagArg(args[0])
		err := a.withAllocator(c, *create, func(alloc *allocator.Allocator) error {
			if *create {
				if err := alloc.EnsureTag(c.Context(), allocator.Tag{Name: tag}); err != nil {
					return err
				}
			}
			switch *mode {
			case "ordered":
				return printIDs(c, alloc.Ordered(tag), *n)
			case "redis":
				return a.withRedis(c, alloc, func(d *redisid.Dispenser) error { return printIDs(c, d.Sequence(tag), *n) })
			default:
				return printIDs(c, alloc.Sequence(tag), *n)
			}
		})
		if !*create && (errors.Is(err, allot.ErrUnknownTag) || errors.Is(err, allot.ErrSchema)) && !errors.Is(err, allot.ErrInvalid) {
			return fmt.Errorf("%w\nIf the tag is meant to be new and to start at 1, add --create.", err) //nolint:staticcheck // a sentence for the terminal
		}
		return err
	}
	return c
}
