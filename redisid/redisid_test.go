package redisid

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/coalesce/ordertest"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestMain(m *testing.M) { testdb.Main(m) }

const key = "allot:{t}"

// A fixture is a private Redis, and a database that has the tag "t" with a fixed step of 100.
type fixture struct {
	*testing.T
	db     *testdb.DB
	server *testdb.Server
	redis  *redis.Client
}

func newFixture(t *testing.T, flags ...string) fixture {
	t.Parallel()
	s := fixture{T: t, db: newDatabase(t, testdb.SQLite), server: testdb.StartRedis(t, flags...)}
	s.redis = s.connect(s.server.Addr)
	return s
}

func newDatabase(t *testing.T, kind testdb.Kind) *testdb.DB {
	db := testdb.New(t, kind)
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	db.MustExec(t, "INSERT INTO id_generator (biz_tag, max_id, step, max_step) VALUES ('t', 0, 100, 100)")
	return db
}

func (s fixture) connect(addr string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr, ReadTimeout: time.Minute})
	s.Cleanup(func() { _ = client.Close() })
	return client
}

func (s fixture) do(args ...any) {
	s.Helper()
	expect.NoError(s, s.redis.Do(s.Context(), args...).Err())
}

func (s fixture) allocator() *allocator.Allocator {
	s.Helper()
	a, err := allocator.Open(s.Context(), s.db.Driver, s.db.DSN, allocator.Config{Timeout: time.Minute, Logger: slog.New(slog.DiscardHandler)})
	expect.NoError(s, err)
	s.Cleanup(func() { _ = a.Close() })
	return a
}

// newProcess returns a generator that remembers nothing, as in a new process.
func (s fixture) newProcess() allot.Generator { return s.newProcessOn(s.redis) }

func (s fixture) newProcessOn(client redis.Scripter) allot.Generator {
	return New(s.allocator(), client, Config{}).Sequence("t")
}

func (s fixture) used() string { return s.redis.HGet(s.Context(), key, "used").Val() }

// A spyClient shows a test each script before Redis gets it.
type spyClient struct {
	*redis.Client
	before func(sha string, args []any)
}

func (c spyClient) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	c.before(sha, args)
	return c.Client.EvalSha(ctx, sha, keys, args...)
}

// pausedBeforeInstall returns a generator that runs f once, between reserving and installing.
func (s fixture) pausedBeforeInstall(f func()) allot.Generator {
	paused := false
	return s.newProcessOn(spyClient{s.redis, func(sha string, _ []any) {
		if sha == redis.NewScript(installScript).Hash() && !paused {
			paused = true
			f()
		}
	}})
}

func TestIDsAreConsecutiveAcrossProcessesAndRangesAndAvoidSegments(t *testing.T) {
	s := newFixture(t)
	a, b := s.newProcess(), s.newProcess()
	ordertest.Gives(t, a, 1)
	ordertest.Gives(t, b, 2, 3)
	if last := ordertest.Above(t, a, 296, 3); last != 299 {
		t.Fatalf("296 IDs after 3 ended at %d", last)
	}
	ordertest.Gives(t, s.allocator().Sequence("t"), 301)
	ordertest.Gives(t, b, 300, 401)
}

func TestRangesGrowWithTraffic(t *testing.T) {
	s := newFixture(t)
	a := s.allocator()
	expect.NoError(s, a.CreateTag(t.Context(), allocator.Tag{Name: "busy", Step: 10}))
	gen := New(a, s.redis, Config{}).Sequence("busy")
	for i := range int64(500) {
		ordertest.Above(t, gen, 10, 10*i)
	}
	if n := a.Stats().Reservations; n > 10 {
		t.Fatalf("5000 IDs took %d reservations", n)
	}
	if last := ordertest.Above(t, gen, 1_000_000, 5000); last != 1_005_000 {
		t.Fatalf("a million IDs after 5000 ended at %d", last)
	}
}

func TestIDsAreExactUpToTheLargest(t *testing.T) {
	s := newFixture(t)
	a := s.allocator()
	gen := New(a, s.redis, Config{}).Sequence("t")
	for _, past := range []int64{1e14, 1<<53 - 1, 1e18 + 6, math.MaxInt64 - 3} {
		expect.NoError(s, a.AdvanceTag(t.Context(), "t", past))
		ordertest.Gives(t, gen, past+1)
		ordertest.Gives(t, s.newProcess(), past+2, past+3)
	}
	ordertest.Refuses(t, gen, allot.ErrExhausted)
}

func TestEveryIDUpToTheLimitIsGiven(t *testing.T) {
	s := newFixture(t)
	expect.NoError(s, s.allocator().SetTag(t.Context(), "t", allocator.TagChange{Limit: new(int64(102))}))
	gen := s.newProcess()
	ordertest.Above(t, gen, 100, 0)
	ordertest.Gives(t, gen, 101, 102)
	ordertest.Refuses(t, gen, allot.ErrExhausted)
}

func TestAnAdvanceReachesAProcessThatHasNeverReserved(t *testing.T) {
	s := newFixture(t)
	ordertest.Gives(t, s.newProcess(), 1)
	d := New(s.allocator(), s.redis, Config{})
	ordertest.Gives(t, d.Sequence("t"), 2)
	expect.NoError(s, s.allocator().AdvanceTag(t.Context(), "t", 50))
	expect.Eventually(s, "the advance to be seen", func() bool { return d.tags.get("t").floor.Load() == 50 })
	ordertest.Above(t, d.Sequence("t"), 1, 50)
}

func TestUnknownTagsLeaveNothingInRedisOrInMemory(t *testing.T) {
	s := newFixture(t)
	a := s.allocator()
	d := New(a, s.redis, Config{})
	for _, name := range []string{"late", "T", "", strings.Repeat("x", 1000)} {
		ordertest.Refuses(t, d.Sequence(name), allot.ErrUnknownTag)
		if d.tags.get(name) != nil || s.redis.DBSize(t.Context()).Val() != 0 {
			t.Fatalf("tag %q left something behind", name)
		}
	}
	expect.NoError(s, a.CreateTag(t.Context(), allocator.Tag{Name: "late"}))
	ordertest.Gives(t, d.Sequence("late"), 1)
	expect.NoError(s, a.Close())
	ordertest.Refuses(t, d.Sequence("late"), allot.ErrClosed)
}

func TestNoIDRepeatsAfterARestartOnOldData(t *testing.T) {
	for name, flags := range map[string][]string{
		"snapshot":        nil,
		"append-only log": {"--appendonly", "yes", "--appendfsync", "always"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t, flags...)
			gen := s.newProcess()
			ordertest.Gives(t, gen, 1, 2)
			s.do("SAVE")
			backup := filepath.Join(t.TempDir(), "backup")
			expect.NoError(s, os.CopyFS(backup, os.DirFS(s.server.Data)))
			last := ordertest.Above(t, gen, 5, 2)
			for range 2 {
				s.server.Kill()
				expect.NoError(s, os.RemoveAll(s.server.Data))
				expect.NoError(s, os.CopyFS(s.server.Data, os.DirFS(backup)))
				s.server.Restart()
				if used := s.used(); used != "2" {
					t.Fatalf("Redis came back with %q IDs used, not the old 2", used)
				}
				last = ordertest.Above(t, s.newProcess(), 1, last)
			}
			ordertest.Gives(t, gen, last+1)
		})
	}
}

func TestNoIDRepeatsAfterEviction(t *testing.T) {
	s := newFixture(t, "--maxmemory-policy", "allkeys-random")
	ordertest.Gives(t, s.newProcess(), 1, 2)
	s.do("CONFIG", "SET", "maxmemory", "1")
	expect.Eventually(s, "the key to be evicted", func() bool { return s.redis.Exists(t.Context(), key).Val() == 0 })
	ordertest.Refuses(t, s.newProcess(), allot.ErrUnavailable, "OOM")
	s.do("CONFIG", "SET", "maxmemory", "0")
	ordertest.Above(t, s.newProcess(), 1, 2)
}

func TestOrderHoldsWhileRedisIsFlushedUnderLoad(t *testing.T) {
	s := newFixture(t)
	ordertest.During(t, func(progress func()) {
		for range 20 {
			s.do("FLUSHALL")
			s.do("SCRIPT", "FLUSH")
			progress()
		}
	}, s.newProcess(), s.newProcess(), s.newProcess())
}

func TestNoIDRepeatsThroughPromotionAndFailback(t *testing.T) {
	noDelay := []string{"--repl-diskless-sync-delay", "0"}
	a := newFixture(t, noDelay...)
	b := a
	b.server = testdb.StartRedis(t, noDelay...)
	b.redis = b.connect(b.server.Addr)
	// follow makes replica follow primary, and then promotes it while primary goes on.
	follow := func(replica, primary fixture, last int64) int64 {
		replica.do("REPLICAOF", "127.0.0.1", primary.server.Port)
		expect.Eventually(replica, "the link to come up", func() bool {
			return strings.Contains(replica.redis.Info(t.Context(), "replication").Val(), "master_link_status:up")
		})
		gen := primary.newProcess()
		last = ordertest.Above(t, gen, 3, last)
		expect.Eventually(replica, "the replica to catch up", func() bool { return replica.used() == primary.used() })
		ordertest.Refuses(t, replica.newProcess(), allot.ErrUnavailable, "replica")
		replica.do("REPLICAOF", "NO", "ONE")
		return ordertest.Above(t, gen, 3, last)
	}
	last := ordertest.Above(t, b.newProcess(), 1, follow(b, a, 0))
	last = ordertest.Above(t, a.newProcess(), 1, follow(a, b, last))

	// An old key can even come back to the server that wrote it, unchanged by the other server.
	last = follow(b, a, last)
	a.do("REPLICAOF", "127.0.0.1", b.server.Port)
	expect.Eventually(a, "the old primary to go back", func() bool { return a.used() == b.used() })
	a.do("REPLICAOF", "NO", "ONE")
	ordertest.Above(t, a.newProcess(), 1, last)
}

func TestALiveProcessSeesAnOldKeyRestored(t *testing.T) {
	s := newFixture(t)
	gen := s.newProcess()
	ordertest.Gives(t, gen, 1)
	dump := s.redis.Dump(t.Context(), key).Val()
	ordertest.Gives(t, gen, 2, 3)
	s.do("RESTORE", key, 0, dump, "REPLACE")
	ordertest.Above(t, gen, 1, 3)
}

func TestCommandsThatArriveAgainInstallNothing(t *testing.T) {
	s := newFixture(t)
	var sent [][]any
	gen := s.newProcessOn(spyClient{s.redis, func(sha string, args []any) { sent = append(sent, append([]any{"EVALSHA", sha, 1, key}, args...)) }})
	last := ordertest.Above(t, gen, 150, 0)
	for _, flush := range []bool{false, true, true} {
		if flush {
			s.do("FLUSHALL")
		}
		for _, command := range sent {
			s.do(command...)
		}
		last = ordertest.Above(t, s.newProcess(), 1, last)
	}
}

func TestALostReplyToAnInstallLeavesOnlyAGap(t *testing.T) {
	s := newFixture(t)
	expect.NoError(s, redis.NewScript(installScript).Load(t.Context(), s.redis).Err())
	network := testdb.Proxy(t, s.server.Addr)
	dropped := network.DropReply(redis.NewScript(installScript).Hash())
	ordertest.Gives(t, s.newProcessOn(s.connect(network.Addr)), 2)
	<-dropped
	ordertest.Gives(t, s.newProcess(), 3)
}

func TestARangeThatWasOvertakenIsNotInstalled(t *testing.T) {
	s := newFixture(t)
	var last int64
	for _, flush := range []bool{false, true} {
		s.do("FLUSHALL")
		id := ordertest.Above(t, s.pausedBeforeInstall(func() {
			last = ordertest.Above(t, s.newProcess(), 1, last)
			if flush {
				s.do("FLUSHALL")
			}
		}), 1, last)
		if id <= last {
			t.Fatalf("got %d after another process got %d", id, last)
		}
	}
}

func TestAnACLThatHidesTheReplicationIDIsRefused(t *testing.T) {
	s := newFixture(t)
	as := func(rules string) allot.Generator {
		expect.NoError(s, s.redis.ACLSetUser(t.Context(), "app", strings.Fields("reset on >secret "+rules)...).Err())
		client := redis.NewClient(&redis.Options{Addr: s.server.Addr, Username: "app", Password: "secret"})
		t.Cleanup(func() { _ = client.Close() })
		return s.newProcessOn(client)
	}
	ordertest.Refuses(t, as("~* +@all -@dangerous"), allot.ErrUnsafe, "+info")
	ordertest.Refuses(t, as("~* +@all -hset"), allot.ErrInvalid, "+hset")
	ordertest.Refuses(t, as("~other:* +@all"), allot.ErrInvalid, key)
	ordertest.Refuses(t, as("<secret >another ~* +@all"), allot.ErrInvalid, "password")
	ordertest.Gives(t, as("~allot:* +eval +evalsha +info +time +hmget +hset +hincrby"), 1)
}

// A server that has no INFO stands in for Redis Cloud, where no script may call it.
func TestARedisThatForbidsINFOInScriptsIsNotToldToChangeItsACL(t *testing.T) {
	s := newFixture(t, "--rename-command", "INFO", "")
	ordertest.Refuses(t, s.newProcess(), allot.ErrUnsafe, "Redis Cloud", "ordered IDs")
}

func TestAKeyThatIsNotAllotsIsLeftAlone(t *testing.T) {
	s := newFixture(t)
	s.do("SET", key, "theirs")
	ordertest.Refuses(t, s.newProcess(), allot.ErrInvalid, "prefix")
	ordertest.Gives(t, New(s.allocator(), s.redis, Config{Prefix: "ids:"}).Sequence("t"), 1)
	if got := s.redis.Get(t.Context(), key).Val(); got != "theirs" {
		t.Fatalf("the key holds %q", got)
	}
}

func TestDatabasesThatShareAKeyNeverUseEachOthersRanges(t *testing.T) {
	s := newFixture(t)
	for _, kind := range []testdb.Kind{testdb.MySQL, testdb.Postgres, testdb.SQLite} {
		one, other := s, s
		one.db, other.db = newDatabase(t, kind), newDatabase(t, kind)
		ordertest.Gives(t, other.allocator().Sequence("t"), 1)
		ordertest.Gives(t, one.newProcess(), 1)
		ordertest.Gives(t, other.newProcess(), 101)
	}
}

func TestACounterBelowRedisIsAdvancedPastIt(t *testing.T) {
	s := newFixture(t)
	ordertest.Gives(t, s.newProcess(), 1)
	s.db.MustExec(t, "UPDATE id_generator SET max_id = 0")
	id := ordertest.Above(t, s.newProcess(), 1, 1)
	ordertest.Above(t, s.allocator().Sequence("t"), 1, id)
}

func TestTheRangeInRedisOutlastsADatabaseOutage(t *testing.T) {
	s := newFixture(t)
	db := newDatabase(t, testdb.Postgres)
	network := testdb.Proxy(t, db.Addr)
	s.db = db.Via(t, network.Addr)
	gen := s.newProcess()
	ordertest.Gives(t, gen, 1)
	network.Cut()
	ordertest.Above(t, gen, 99, 1)
	network.Heal()
	ordertest.Gives(t, gen, 101)
}

func TestTagsSpreadOverACluster(t *testing.T) {
	node := func() []string {
		return []string{"--cluster-enabled", "yes", "--cluster-port", fmt.Sprint(testdb.Port(t))}
	}
	flags := node()
	a := newFixture(t, flags...)
	b := a
	b.redis = b.connect(testdb.StartRedis(t, node()...).Addr)
	a.do("CLUSTER", "ADDSLOTSRANGE", 0, 8191)
	b.do("CLUSTER", "ADDSLOTSRANGE", 8192, 16383)
	b.do("CLUSTER", "MEET", "127.0.0.1", a.server.Port, flags[3])
	for _, s := range []fixture{a, b} {
		expect.Eventually(s, "the cluster to form", func() bool { return strings.Contains(s.redis.ClusterInfo(t.Context()).Val(), "cluster_state:ok") })
	}
	cluster := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{a.server.Addr}})
	defer cluster.Close()
	alloc := a.allocator()
	d := New(alloc, cluster, Config{})
	for _, name := range []string{"a", "b", "c", "}", "{x}", "订单 'a'"} {
		expect.NoError(t, alloc.CreateTag(t.Context(), allocator.Tag{Name: name}))
		ordertest.Gives(t, d.Sequence(name), 1, 2)
	}
	if a.redis.DBSize(t.Context()).Val() == 0 || b.redis.DBSize(t.Context()).Val() == 0 {
		t.Fatal("every tag went to one node")
	}
}
