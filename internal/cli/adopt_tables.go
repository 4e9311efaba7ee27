package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/ops/adopt"
	"github.com/allot/allot/internal/ops/catalog"
)

// A tableChoice holds the flags that say which tables a step of adopt is for.
type tableChoice struct {
	tables, tags, columns, except []string

	all   bool
	fence int64
}

// addFlags adds the flags that every step has. all is the help text of --all.
func (t *tableChoice) addFlags(c *cobra.Command, all string) {
	flags := c.Flags()
	flags.StringArrayVar(&t.tables, "table", nil, "a table, as `TABLE` or SCHEMA.TABLE; repeat it for more")
	flags.StringArrayVar(&t.tags, "tag", nil, "the `TAG` of each --table, in their order (default: the table's name)")
	flags.BoolVar(&t.all, "all", false, all)
	flags.StringArrayVar(&t.except, "except", nil, "a `TABLE` to leave out; repeat it for more")
}

// addBeginFlags adds the flags of plan and begin.
func (t *tableChoice) addBeginFlags(c *cobra.Command) {
	t.addFlags(c, "every table of the schema that has a native counter")
	c.Flags().StringArrayVar(&t.columns, "column", nil, "the ID `COLUMN` of each --table, or one for all (default: the one with a native counter)")
	t.addFenceFlag(c, "the ID that separates old writers' IDs from Allot's")
}

func (t *tableChoice) addFenceFlag(c *cobra.Command, usage string) {
	c.Flags().Var(number{value: &t.fence, least: 1}, "fence", usage+" (default: about 100 million above the highest ID, if the columns have room)")
}

// check refuses flags that do not go together, before anything connects.
func (t *tableChoice) check(*cobra.Command, []string) error {
	var problem string
	switch {
	case t.all && len(t.tables) > 0:
		problem = "--all and --table are both given; keep one"
	case !t.all && len(t.tables) == 0:
		problem = "no table is named; give --table once for each, or --all"
	case t.all && len(t.tags) > 0:
		problem = "--all names each tag after its table; for other tags, give --table and --tag in pairs"
	case len(t.tags) > 0 && len(t.tags) != len(t.tables):
		problem = fmt.Sprintf("there are %d --table and %d --tag; give a --tag for each table, or none", len(t.tables), len(t.tags))
	case len(t.columns) > 1 && len(t.columns) != len(t.tables):
		problem = fmt.Sprintf("there are %d --table and %d --column; give a --column for each table, or one for all", len(t.tables), len(t.columns))
	default:
		return nil
	}
	return fmt.Errorf("%w: %s", allot.ErrInvalid, problem)
}

// A tableLister returns the tables that --all stands for.
type tableLister func(*cobra.Command, *sqltx.Runner) ([]catalog.Table, error)

// tablesWithCounter lists the tables that have a native counter.
func tablesWithCounter(c *cobra.Command, r *sqltx.Runner) ([]catalog.Table, error) {
	tables, tools, err := adopt.Candidates(c.Context(), r)
	for _, t := range tools {
		c.PrintErrf("allot: leaving out %s, which looks like a tool's own table; to move it, name it with --table\n", printable(t.String()))
	}
	return tables, err
}

// adoptedTables lists the tables whose adoption has started and has not been undone.
func adoptedTables(c *cobra.Command, r *sqltx.Runner) ([]catalog.Table, error) {
	tables, gone, err := adopt.Adopted(c.Context(), r)
	for _, t := range gone {
		c.PrintErrf("allot: leaving out %s, which is gone or may not be read; see `allot doctor`\n", printable(t.String()))
	}
	return tables, err
}

// requests returns one request for each table that the flags choose.
func (t *tableChoice) requests(c *cobra.Command, r *sqltx.Runner, list tableLister) (requests []adopt.Request, err error) {
	var except []catalog.Table
	for _, typed := range t.except {
		table, err := catalog.Find(c.Context(), r, typed)
		if err != nil {
			return nil, fmt.Errorf("--except: %w", err)
		}
		except = append(except, table)
	}

	if t.all {
		listed, err := list(c, r)
		if err != nil {
			return nil, err
		}
		for _, table := range listed {
			if !slices.Contains(except, table) {
				requests = append(requests, t.request(table.Quoted(), 0))
			}
		}
	}
	for i, typed := range t.tables {
		if len(except) > 0 { // the two flags may spell one table differently
			table, err := catalog.Find(c.Context(), r, typed)
			if err != nil {
				return nil, err
			}
			if slices.Contains(except, table) {
				continue
			}
		}
		requests = append(requests, t.request(typed, i))
	}
	if len(requests) == 0 {
		return nil, fmt.Errorf("%w: there is no table to %s; check the DSN's database and schema, and see `allot adopt status`", allot.ErrInvalid, c.Name())
	}
	return requests, nil
}

// request returns the request for a table, with the i-th --tag and --column. A single
// --column is for every table.
func (t *tableChoice) request(table string, i int) adopt.Request {
	req := adopt.Request{Table: table, Fence: t.fence}
	if len(t.tags) > 0 {
		req.Tag = tagArg(t.tags[i])
	}
	if len(t.columns) > 0 {
		req.Column = strings.TrimSpace(t.columns[min(i, len(t.columns)-1)])
	}
	return req
}
