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
	return parent("import", "Continue the counters of Leaf, tinyid or CosId as tags", `  allot import leaf --dry-run
  allot import tinyid --from mysql://ro@db1/tinyid --from mysql://ro@db2/tinyid
  allot import cosid --namespace shop
  allot import leaf --table sequences --column biz_tag=name --column max_id=next_id`,
		a.importSystemCommand(importer.Leaf), a.importSystemCommand(importer.TinyID), a.importSystemCommand(importer.CosID))
}

func (a *app) importSystemCommand(system importer.System) *cobra.Command {
	req := importer.Request{System: system}
	c := &cobra.Command{
		Use:   fmt.Sprintf("%s [TAG...]", system),
		Short: fmt.Sprintf("Create a tag for each row of %s, far enough ahead that both systems can run", system.Table()),
		Long: fmt.Sprintf(`Create a tag for each row of %s, or only for the TAGs that you name.

The old table is only read. Each tag starts above a fence: an ID that the old
system will not reach for a long time. Nothing stops it there, so run
"allot doctor" with the same --from until it is shut down, and then --forget.`, system.Table()),
		Example: fmt.Sprintf("  allot import %s --dry-run\n  allot import %[1]s order --from mysql://ro@old-db/ids", system),
	}
	var ahead, limit int64
	flags := c.Flags()
	from := flags.StringArray("from", nil, "the `DSN` of a database that holds the table; repeat it for more (default: Allot's own)")
	flags.StringVar(&req.Table, "table", system.Table(), "the table, as TABLE or SCHEMA.TABLE")
	flags.StringSliceVar(&req.Columns, "column", nil, "a column with another name, as `USUAL=YOURS`, where USUAL is one of "+strings.Join(system.Columns(), ", "))
	flags.Var(number{value: &ahead}, "ahead", "how many IDs to leave to the old system, or 0 if it has stopped for good (default: at least 1,000 of its largest reservations)")
	flags.Var(limitValue(&limit), "limit", "the highest ID that the tags may issue: a number, int32, js (2^53-1) or none")
	dryRun := flags.Bool("dry-run", false, "show what would be done, and change nothing")
	forget := flags.Bool("forget", false, "import nothing; tell doctor that the old system is shut down and needs no more checking")
	if system == importer.CosID {
		flags.StringVar(&req.Namespace, "namespace", "", "import only the rows named `NS`.NAME, each as tag NAME")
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
			return a.forgetImports(c, system, req.Tags)
		case *dryRun:
			return a.previewImport(c, req, *from)
		default:
			return a.runImport(c, req, *from)
		}
	}
	return jsonFlag(c)
}

func (a *app) forgetImports(c *cobra.Command, system importer.System, only []string) error {
	return a.withRunner(c, func(_ database, r *sqltx.Runner) error {
		tags, err := importer.Forget(c.Context(), r, system, only)
		if err != nil {
			return err
		}
		return report(c, tags, []string{"NO LONGER WATCHED"}, func(tag string) []string { return []string{tag} })
	})
}

// previewImport prints what an import would do. It opens no store, so it works
// before the migrations.
func (a *app) previewImport(c *cobra.Command, req importer.Request, from []string) error {
	return a.withRunner(c, func(db database, r *sqltx.Runner) error {
		plan, err := planImport(c, db, r, req, from)
		if err != nil {
			return err
		}
		c.PrintErrln("allot: this is a dry run, and changes nothing")
		return reportImport(c, plan.Outcomes)
	})
}

func (a *app) runImport(c *cobra.Command, req importer.Request, from []string) error {
	return a.withStore(c, operatorTimeout, func(db database, s *counter.Store) error {
		plan, err := planImport(c, db, s.Runner, req, from)
		if err != nil {
			return err
		}
		if err := plan.Apply(c.Context(), s); err != nil {
			return err
		}
		return reportImport(c, plan.Outcomes)
	})
}

// planImport reads the old system's table in the databases of --from, and works out the import.
func planImport(c *cobra.Command, db database, r *sqltx.Runner, req importer.Request, from []string) (plan *importer.Plan, err error) {
	err = withSources(c, db, from, func(sources []importer.Source) error {
		req.Sources = sources
		plan, err = importer.Prepare(c.Context(), r, req)
		return err
	})
	return plan, err
}

// reportImport prints the outcomes. It fails if any is a refusal, so that the exit status is 1.
func reportImport(c *cobra.Command, outcomes []importer.Outcome) error {
	err := report(c, outcomes, []string{"TAG", "ACTION", "SOURCE_AT", "FENCE", "REASON"}, func(o importer.Outcome) []string {
		return []string{o.Tag, o.Action, itoa(o.Last), orNone(o.Fence), o.Reason}
	})
	var refused int
	for _, o := range outcomes {
		if o.Action == importer.Refuse {
			refused++
		}
	}
	if refused > 0 {
		return fmt.Errorf("%w: %d of %d tag(s), for the reasons shown", allot.ErrUnsafe, refused, len(outcomes))
	}
	return err
}
