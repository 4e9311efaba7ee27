package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
)

func (a *app) nextCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "next TAG",
		Short: "Print new IDs of a tag, one a line",
		Example: `  allot next order -n 5 --create
  allot next order -n 10000000 > ids.txt`,
		Args:              takes("TAG"),
		ValidArgsFunction: a.completeTag,
	}
	n := countFlag(c)
	create := c.Flags().Bool("create", false, "migrate the database and add the tag if they are missing")
	c.RunE = func(c *cobra.Command, args []string) error {
		tag := tagArg(args[0])
		err := a.withAllocator(c, *create, func(alloc *allocator.Allocator) error {
			if *create {
				if err := alloc.EnsureTag(c.Context(), allocator.Tag{Name: tag}); err != nil {
					return err
				}
			}
			return printIDs(c, alloc.Sequence(tag), *n)
		})
		if !*create && (errors.Is(err, allot.ErrUnknownTag) || errors.Is(err, allot.ErrSchema)) && !errors.Is(err, allot.ErrInvalid) {
			return fmt.Errorf("%w\nIf the tag is meant to be new and to start at 1, add --create.", err) //nolint:staticcheck // a sentence for the terminal
		}
		return err
	}
	return c
}
