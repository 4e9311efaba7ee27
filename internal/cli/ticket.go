package cli

import (
	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/autoinc"
)

func (a *app) ticketCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "ticket",
		Short: "Print AUTO_INCREMENT tickets, which rise across processes",
		Example: `  allot ticket -n 5
  allot tag advance ` + autoinc.Tag + ` --past 1000000`,
		Args: cobra.NoArgs,
	}
	n := countFlag(c)
	c.RunE = func(c *cobra.Command, _ []string) error {
		return a.withAllocator(c, false, func(alloc *allocator.Allocator) error {
			tickets, err := autoinc.New(c.Context(), alloc, autoinc.Config{})
			if err != nil {
				return err
			}
			return printIDs(c, tickets, *n)
		})
	}
	return c
}
