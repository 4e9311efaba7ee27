package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/ops/importer"
)

func (a *app) importCommand() *cobra.Command {
	return parent("import", "Take over the tags of Leaf, tinyid or CosId", `  allot import leaf --dry-run
  allot import tinyid --from mysql://ro@db1/tinyid --from mysql://ro@db2/tinyid
  allot import cosid --namespace shop
  allot import leaf --table sequences --column biz_tag=name --column max_id=next_id`,
		a.importSystemCommand(importer.Leaf), a.importSystemCommand(importer.TinyID), a.importSystemCommand(importer.CosID))
}

func (a *app) importSystemCommand(system importer.System) *cobra.Command {
	req := importer.Request{System: system}
	c := &cobra.Command{
		Use:     fmt.Sprintf("%s [TAG...]", system),
		Short:   fmt.Sprintf("Start each tag of %s far enough ahead that both can run", system.Table()),
		Example: fmt.Sprintf("  allot import %s --dry-run\n  allot import %[1]s order --from mysql://ro@old-db/ids", system),
	}
	var ahead, limit int64
	flags := c.Flags()
	from := flags.StringArray("from", nil, "the `DSN` of a database that holds the table, once for each (default: Allot's own)")
	flags.StringVar(&req.Table, "table", system.Table(), "the table, as TABLE or SCHEMA.TABLE")
	flags.StringSliceVar(&req.Columns, "column", nil, "a column with another name, as `USUAL=YOURS`, where USUAL is one of "+strings.Join(system.Columns(), ", "))
	flags.Var(number{value: &ahead}, "ahead", "IDs to leave to the old system, or 0 if it has stopped for good (default: worked out for each tag)")
	flags.Var(limitValue(&limit), "limit", "the tags' highest ID, or int32, js (2^53-1) or none")
	dryRun := flags.Bool("dry-run", false, "show what would be done")
	forget := flags.Bool("forget", false, "import nothing, and stop doctor watching the old system, which is retired")
	if system == importer.CosID {
		flags.StringVar(&req.Namespace, "namespace", "", "take only this namespace, and leave it out of the tags")
	}
	for _, other := range []string{"dry-run", "ahead", "limit"} {
		c.MarkFlagsMutuallyExclusive("forget", other)
	}

	c.RunE = func(c *cobra.Command, args []string) error {
		for _, arg := range args {
			req.Tags = append(req.Tags, tagArg(arg))
		}
		req.Namespace = strings.TrimSpace(req.Namespace)
		if flags.Changed("ahead") {
			req.Ahead = &ahead
		}
		if flags.Changed("limit") {
			req.Limit = &limit
		}
		switch {
		case *forget:
			return a.withRunner(c, func(_ database, r *sqltx.Runner) error {
				tags, err := importer.Forget(c.Context(), r, system, req.Tags)
				if err != nil {
					return err
				}
				return report(c, tags, []string{"NO LONGER WATCHED"}, func(tag string) []string { return []string{tag} })
			})
		case *dryRun:
			return a.withRunner(c, func(db database, r *sqltx.Runner) error { return runImport(c, db, r, *from, req, nil) })
		}
		return a.withStore(c, operatorTimeout, func(db database, s *counter.Store) error { return runImport(c, db, s.Runner, *from, req, s) })
	}
	return jsonFlag(c)
}

// runImport works out an import, and applies it to s unless that is nil.
func runImport(c *cobra.Command, db database, r *sqltx.Runner, from []string, req importer.Request, s *counter.Store) error {
	return withSources(c, db, from, func(sources []importer.Source) error {
		if req.Sources = sources; len(sources) == 0 {
			req.Sources = []importer.Source{{Runner: r}}
		}
		plan, err := importer.Prepare(c.Context(), r, req)
		if err != nil {
			return err
		}
		if s == nil {
			c.PrintErrln("allot: this is a dry run, and changes nothing")
		} else if err := plan.Apply(c.Context(), s); err != nil {
			return err
		}
		err = report(c, plan.Outcomes, []string{"TAG", "ACTION", "SOURCE_AT", "FENCE", "REASON"}, func(o importer.Outcome) []string {
			return []string{o.Tag, o.Action, itoa(o.Last), orNone(o.Fence), o.Reason}
		})
		var refused int
		for _, o := range plan.Outcomes {
			if o.Action == importer.Refuse {
				refused++
			}
		}
		if refused > 0 {
			return fmt.Errorf("%w: %d of %d tag(s), for the reasons shown", allot.ErrUnsafe, refused, len(plan.Outcomes))
		}
		return err
	})
}
