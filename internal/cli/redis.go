package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/dsn/redisdsn"
	"github.com/allot/allot/redisid"
)

// redisFlags gives a command the flags that [app.withRedis] obeys.
func redisFlags(c *cobra.Command) {
	c.Flags().String("redis", "", "Redis: redis://…, rediss://… or HOST:PORT (default $ALLOT_REDIS, or the file at $ALLOT_REDIS_FILE)")
	c.Flags().String("redis-prefix", "", "what Redis keys start with (default $ALLOT_REDIS_PREFIX, or allot:)")
}

// redisIsNamed reports whether the user named a Redis.
func redisIsNamed(c *cobra.Command) bool {
	if c.Flags().Changed("redis") {
		return c.Flag("redis").Value.String() != ""
	}
	return secretIsSet("ALLOT_REDIS")
}

// withRedis opens the Redis that the user named, for the length of f. If none is
// named, f gets nil.
func (a *app) withRedis(c *cobra.Command, alloc *allocator.Allocator, f func(*redisid.Dispenser) error) error {
	address, err := flagOrSecret(c, "redis", c.Flag("redis").Value.String(), "ALLOT_REDIS")
	if err != nil {
		return err
	}
	if address == "" {
		return f(nil)
	}
	redis.SetLogger(redisLog{a.log})
	client, err := redisdsn.Open(address)
	if err != nil {
		return err
	}
	defer client.Close()
	prefix := cmp.Or(c.Flag("redis-prefix").Value.String(), os.Getenv("ALLOT_REDIS_PREFIX"))
	return f(redisid.New(alloc, client, redisid.Config{Prefix: tagArg(prefix)}))
}

// redisLog quiets go-redis, which would print each failed dial beside the error
// that it returns.
type redisLog struct{ log *slog.Logger }

func (l redisLog) Printf(ctx context.Context, format string, args ...any) {
	l.log.DebugContext(ctx, fmt.Sprintf(format, args...))
}
