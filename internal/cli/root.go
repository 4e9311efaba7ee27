// Package cli implements the allot and migrate commands. Results go to stdout, and
// everything else to stderr.
package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
)

// An app holds what the commands share: the --dsn flag, the logger and the allocator's
// settings.
type app struct {
	dsnFlag string
	log     *slog.Logger
	tuning  allocator.Config
}

// Allot runs the allot command and returns its exit status.
func Allot() int {
	a := newApp()
	root := &cobra.Command{
		Use:   "allot",
		Short: "Unique IDs from the database you already have",
		Long: `Allot hands out unique IDs from MySQL, MariaDB, PostgreSQL or SQLite.

Name the database with --dsn, ALLOT_DSN, or a file at ALLOT_DSN_FILE. With none
of them, Allot uses one SQLite file in your data directory.`,
		Example: `  allot next order -n 5 --create
  allot next order --dsn mysql://app:secret@localhost/shop
  allot tag set order --step 10000`,
	}
	addGroup(root, "IDs",
		a.nextCommand(),
		a.ticketCommand(),
		a.snowflakeCommand(),
		a.serialCommand(),
		uuidCommand(),
		opaqueCommand(),
	)
	addGroup(root, "Tags and schema",
		a.tagCommand(),
		a.migrateCommand(),
	)
	addGroup(root, "Operations",
		a.adoptCommand(),
		a.importCommand(),
		a.tuneCommand(),
		a.doctorCommand(),
		a.dbCommand(),
		sqlCommand(),
	)
	addGroup(root, "Server", a.serveCommand())
	return a.execute(root)
}

// Migrate runs the migrate command and returns its exit status.
func Migrate() int {
	a := newApp()
	return a.execute(a.migrateCommand())
}

func newApp() *app { return &app{log: slog.New(slog.NewTextHandler(os.Stderr, nil))} }

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, c := range commands {
		c.GroupID = title
		root.AddCommand(c)
	}
}

// parent returns a command that only holds others. Unlike cobra's default, it
// fails on a subcommand that it does not have.
func parent(use, short, example string, children ...*cobra.Command) *cobra.Command {
	c := &cobra.Command{
		Use: use, Short: short, Example: example, Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return c.Help() },
	}
	c.AddCommand(children...)
	return c
}

// takes checks that a command got exactly one argument for each name.
func takes(names ...string) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		if len(args) != len(names) {
			return fmt.Errorf("expected %s but got %d argument(s); see `%s --help`", strings.Join(names, " "), len(args), c.CommandPath())
		}
		return nil
	}
}

// execute runs the command line, prints any error, and returns the exit status.
func (a *app) execute(root *cobra.Command) int {
	cobra.EnableCaseInsensitive = true
	root.PersistentFlags().StringVar(&a.dsnFlag, "dsn", "", "the database: mysql://…, postgres://…, sqlite:PATH or a driver's own form (default $ALLOT_DSN, or the file at $ALLOT_DSN_FILE)")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, c.CommandPath())
	})
	root.Version = "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		root.Version = info.Main.Version
	}

	// After a closed pipe or Ctrl-C, the command returns normally, so that its allocator
	// can hand back the unused IDs. A second Ctrl-C kills it at once.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	err := refuseStrayPasswords(os.Args[1:])
	if err == nil {
		err = root.ExecuteContext(ctx)
	}
	switch {
	case err == nil, errors.Is(err, syscall.EPIPE):
		return 0
	case ctx.Err() != nil:
		return 130 // as a shell reports Ctrl-C
	default:
		fmt.Fprintf(os.Stderr, "%s: %s\n", root.Name(), hidePasswords(err.Error(), os.Args[1:]))
		return 1
	}
}
