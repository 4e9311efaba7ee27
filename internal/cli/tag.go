package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
)

func (a *app) tagCommand() *cobra.Command {
	return parent("tag", "Create, list and change tags", `  allot tag create order --start 10001 --limit js
  allot tag set order --step 10000
  allot tag list --json`,
		a.tagCreateCommand(), a.tagSetCommand(), a.tagListCommand(), a.tagRetireCommand(),
		a.tagMoveCommand("advance", "Make a tag's IDs greater than a number",
			"Running processes follow within three seconds. The counter is never lowered.",
			(*allocator.Allocator).AdvanceTag),
		a.tagMoveCommand("resume", "Restart a tag that a failover stopped at its limit",
			"The tag goes on from the ID that you give, without a jump. First stop every process\nthat uses the tag, and find the highest ID in use anywhere.",
			(*allocator.Allocator).ResumeTag))
}

// settingFlags adds the flags that create and set share.
func settingFlags(c *cobra.Command, t *allocator.Tag) {
	none := map[string]int64{"none": 0}
	c.Flags().Var(number{value: &t.Step, least: 1}, "step", "IDs that a quiet process reserves at a time")
	c.Flags().Var(number{value: &t.MaxStep, words: none}, "max-step", "the largest segment, or none")
	c.Flags().Var(limitValue(&t.Limit), "limit", "the highest ID, or int32, js (2^53-1) or none")
	c.Flags().Var(number{value: &t.MaxRate, words: map[string]int64{"default": 0, "none": 0}}, "max-rate",
		"the budget in IDs a second, or default; ten minutes of it can be taken at once, and a failover skips about that many")
	c.Flags().Var(number{value: &t.Start, least: 1}, "start", "the first ID of a new tag")
	c.Flags().BoolVar(&t.NeverUsed, "never-used", false, "promise that a new tag is not one that a recent failover lost, so it need not start high")
}

// onTag returns a RunE that changes one tag and then shows it.
func (a *app) onTag(change func(ctx context.Context, alloc *allocator.Allocator, name string) error) func(*cobra.Command, []string) error {
	return func(c *cobra.Command, args []string) error {
		return a.withAllocator(c, false, func(alloc *allocator.Allocator) error {
			name := tagArg(args[0])
			if err := change(c.Context(), alloc, name); err != nil {
				return err
			}
			info, err := alloc.Tag(c.Context(), name)
			if err != nil {
				return err
			}
			return report(c, []allocator.TagInfo{info}, tagHeader(), tagCells)
		})
	}
}

func (a *app) tagCreateCommand() *cobra.Command {
	t := allocator.Tag{Start: 1, Step: allocator.DefaultStep}
	c := &cobra.Command{
		Use: "create TAG", Short: "Add a tag", Args: takes("TAG"),
		Example: "  allot tag create order --start 10001 --step 5000 --limit int32",
		RunE: a.onTag(func(ctx context.Context, alloc *allocator.Allocator, name string) error {
			t.Name = name
			return alloc.CreateTag(ctx, t)
		}),
	}
	settingFlags(c, &t)
	return jsonFlag(c)
}

func (a *app) tagSetCommand() *cobra.Command {
	var t allocator.Tag
	c := &cobra.Command{
		Use: "set TAG", Short: "Change a tag's settings", Args: takes("TAG"), ValidArgsFunction: a.completeTag,
		Example: "  allot tag set order --step 10000\n  allot tag set order --max-rate 50000 --limit none\n  allot tag set order --create --start 10001 --limit int32   # safe to repeat",
	}
	settingFlags(c, &t)
	create := c.Flags().Bool("create", false, "add the tag if it is missing")
	given := func(flag string, value *int64) *int64 {
		if c.Flags().Changed(flag) {
			return value
		}
		return nil
	}
	c.RunE = a.onTag(func(ctx context.Context, alloc *allocator.Allocator, name string) error {
		change := allocator.TagChange{
			Step: given("step", &t.Step), MaxStep: given("max-step", &t.MaxStep),
			Limit: given("limit", &t.Limit), MaxRate: given("max-rate", &t.MaxRate),
		}
		switch t.Name = name; {
		case *create:
			if err := alloc.EnsureTag(ctx, t); err != nil || change == (allocator.TagChange{}) {
				return err
			}
		case c.Flags().Changed("start") || t.NeverUsed:
			return fmt.Errorf("%w: --start and --never-used are for a new tag; add --create, or move this one with `allot tag advance`", allot.ErrInvalid)
		case change == (allocator.TagChange{}):
			return fmt.Errorf("%w: nothing to set; give --step, --max-step, --limit or --max-rate", allot.ErrInvalid)
		}
		return alloc.SetTag(ctx, name, change)
	})
	return jsonFlag(c)
}

func (a *app) tagMoveCommand(verb, short, detail string, move func(*allocator.Allocator, context.Context, string, int64) error) *cobra.Command {
	var past int64
	c := &cobra.Command{
		Use: verb + " TAG --past N", Short: short, Long: short + ".\n\n" + detail,
		Example: "  allot tag " + verb + " order --past 5000000",
		Args:    takes("TAG"), ValidArgsFunction: a.completeTag,
		RunE: a.onTag(func(ctx context.Context, alloc *allocator.Allocator, name string) error {
			return move(alloc, ctx, name, past)
		}),
	}
	c.Flags().Var(number{value: &past}, "past", "the highest ID that must not be issued")
	_ = c.MarkFlagRequired("past")
	return jsonFlag(c)
}

func (a *app) tagRetireCommand() *cobra.Command {
	var undo bool
	c := &cobra.Command{
		Use: "retire TAG", Short: "End a tag, and keep its counter", Args: takes("TAG"), ValidArgsFunction: a.completeTag,
		Long:    "End a tag, and keep its counter.\n\nRunning processes stop issuing its IDs within three seconds. Unlike a deleted row,\na retired tag can never start again at 1.",
		Example: "  allot tag retire order\n  allot tag retire order --undo",
		RunE: a.onTag(func(ctx context.Context, alloc *allocator.Allocator, name string) error {
			if undo {
				return alloc.ReviveTag(ctx, name)
			}
			return alloc.RetireTag(ctx, name)
		}),
	}
	c.Flags().BoolVar(&undo, "undo", false, "bring the tag back, to go on from its counter")
	return jsonFlag(c)
}

func (a *app) tagListCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the tags", Args: cobra.NoArgs,
		Example: "  allot tag list\n  allot tag list --prefix tenant- --json",
	}
	prefix := prefixFlag(c)
	c.RunE = func(c *cobra.Command, _ []string) error {
		return a.withAllocator(c, false, func(alloc *allocator.Allocator) error {
			return reportStream(c, alloc.AllTags(c.Context(), tagArg(*prefix)), tagHeader(), tagCells)
		})
	}
	return jsonFlag(c)
}

func prefixFlag(c *cobra.Command) *string {
	return c.Flags().String("prefix", "", "only the tags whose names start with this `text`, in upper or lower case")
}

func tagHeader() []string { return []string{"TAG", "MAX_ID", "STEP", "MAX_STEP", "LIMIT", "MAX_RATE"} }

func tagCells(t allocator.TagInfo) []string {
	cells := []string{t.Name, itoa(t.MaxID), itoa(t.Step), orNone(t.MaxStep), orNone(t.Limit), orNone(t.MaxRate)}
	if t.Retired {
		cells = append(cells, "retired")
	}
	return cells
}

// completeTag offers the shell up to a page of tags, if the database answers within two seconds.
func (a *app) completeTag(c *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if len(args) == 0 {
		ctx, cancel := context.WithTimeout(c.Context(), 2*time.Second)
		defer cancel()
		c.SetContext(ctx)
		c.SetErr(io.Discard)
		_ = a.withAllocator(c, false, func(alloc *allocator.Allocator) error {
			tags, _, err := alloc.TagPage(ctx, allocator.TagQuery{Prefix: prefix})
			for _, t := range tags {
				if strings.HasPrefix(t.Name, prefix) && printable(t.Name) == t.Name {
					names = append(names, t.Name)
				}
			}
			return err
		})
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
