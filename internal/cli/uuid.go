package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/allot/allot/uuids"
)

func uuidCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "uuid",
		Short: "Print new UUIDs, one a line; needs no database",
		Example: `  allot uuid -n 5
  allot uuid --version 4`,
		Args: cobra.NoArgs,
	}
	n := countFlag(c)
	version := choiceFlag(c, "version", "7 starts with the time; 4 is random", "7", "4")
	c.RunE = func(c *cobra.Command, _ []string) error {
		next := uuids.NewV7
		if *version == "4" {
			next = uuids.NewV4
		}
		return stream(c, *n, func(_ context.Context, buf []byte, count int) ([]byte, error) {
			for range count {
				buf = append(append(buf, next().String()...), '\n')
			}
			return buf, nil
		})
	}
	return c
}
