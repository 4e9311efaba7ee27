package redisid_test

import (
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/coalesce/ordertest"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
	"github.com/allot/allot/redisid"
)

// A server that has no INFO stands in for Redis Cloud, where no script may call it.
func TestARedisThatForbidsINFOInScriptsIsNotToldToChangeItsACL(t *testing.T) {
	t.Parallel()
	db := testdb.New(t, testdb.SQLite)
	ordertest.Must(t, migrations.Up(t.Context(), db.DB))
	a, err := allocator.Open(t.Context(), db.Driver, db.DSN, allocator.Config{})
	ordertest.Must(t, err)
	defer a.Close()
	ordertest.Must(t, a.CreateTag(t.Context(), allocator.Tag{Name: "t"}))
	client := redis.NewClient(&redis.Options{Addr: testdb.StartRedis(t, "--rename-command", "INFO", "").Addr})
	defer client.Close()
	ordertest.Refuses(t, redisid.New(a, client, redisid.Config{}).Sequence("t"), allot.ErrUnsafe, "Redis Cloud", "ordered IDs")
}
