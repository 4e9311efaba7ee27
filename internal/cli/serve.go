package cli

import (
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/httpapi"
)

func (a *app) serveCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "serve",
		Short: "Serve IDs over HTTP and the Redis protocol, with a dashboard",
		Long: `Serve IDs over HTTP, with a dashboard and Leaf's routes. With --resp, Redis
clients can take them too, with INCR and INCRBY. Any number of servers may share
a database.

An address other than loopback needs tokens, or --open-ids. Tokens come from the
file that --tokens names, or from ALLOT_TOKENS, one a line:

  SECRET SCOPE,SCOPE [TAG,TAG]      scopes: draw, lease, decode, read, admin`,
		Example: `  allot serve
  curl localhost:8080/v1/ids/order
  allot serve --resp 6380
  redis-cli -p 6380 INCR order
  allot serve --listen :8080 --tokens tokens.txt --snowflake`,
		Args: cobra.NoArgs,
	}
	cfg := httpapi.Config{MaxCount: httpapi.DefaultMaxCount, MaxSegment: httpapi.DefaultMaxSegment, Events: new(httpapi.Events)}
	addresses := listenFlags(c)
	secrets := secretFlags(c)
	schemes := a.schemeFlags(c)
	flags := c.Flags()
	flags.BoolVar(&cfg.OpenIDs, "open-ids", false, "let anyone take IDs without a token, as Leaf's clients do")
	flags.StringSliceVar(&cfg.Hosts, "allow-host", nil, "a host `NAME` that callers without a token may use")
	flags.Var(number{value: &cfg.MaxCount, least: 1}, "max-count", "the most IDs in one reply")
	flags.Var(number{value: &cfg.MaxSegment, least: 1}, "max-segment", "the most IDs in one segment for a client of package remote")
	flags.DurationVar(&a.tuning.Runway, "runway", 10*time.Minute, "how long a tag's IDs in memory should last if the database goes down")
	migrate := flags.Bool("migrate", false, "migrate the database at start")
	logFormat := choiceFlag(c, "log", "the format of the log, on stderr", "text", "json")

	c.RunE = func(c *cobra.Command, _ []string) error {
		if *logFormat == "json" {
			a.log = slog.New(slog.NewJSONHandler(c.ErrOrStderr(), nil))
		}
		// The dashboard lists what a.log gets. Errors of single connections would crowd it.
		connLog := a.log
		a.log = cfg.Events.Tee(a.log)
		cfg.Logger = a.log

		if os.Getenv("GOGC") == "" {
			// The live heap is so small that collecting half as often costs a few megabytes.
			debug.SetGCPercent(200)
		}

		// Catch SIGHUP from the start, because by default it ends the process.
		hangups := make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP)

		var err error
		if cfg.Tokens, err = secrets.readTokens(); err != nil {
			return err
		}
		tlsConfig, err := secrets.tlsConfig()
		if err != nil {
			return err
		}
		// Listen first, so that a port that is taken is reported before the database is changed.
		serveConfig, err := addresses.listen(cfg.OpenIDs || len(cfg.Tokens) > 0)
		if err != nil {
			return err
		}
		defer closeListeners(serveConfig)
		serveConfig.TLS, serveConfig.Logger = tlsConfig, connLog

		err = a.withAllocator(c, *migrate, func(alloc *allocator.Allocator) error {
			return a.withSchemes(c, schemes, alloc, cfg, func(cfg httpapi.Config) error {
				handler, err := httpapi.New(alloc, cfg)
				if err != nil {
					return err
				}
				defer handler.Close()
				go secrets.reloadOn(c.Context(), hangups, handler, a.log)
				return handler.Serve(c.Context(), serveConfig)
			})
		})
		if err == nil {
			a.log.Info("allot: stopped")
		}
		return err
	}
	return c
}
