package resp

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/service"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/serial"
	"github.com/allot/allot/snowflake"
)

func TestKeysReachEveryScheme(t *testing.T) {
	db := testdb.New(t, testdb.SQLite)
	a := open(t, db, allocator.Tag{Name: "shop:订单 1"}, allocator.Tag{Name: "ordered:x", Start: 70})
	expect.Value(serial.New(t.Context(), a, serial.Config{Tag: "bill", Format: "B-{n:4}-{yyyy}"}))
	flakes := expect.Value(snowflake.Lease(t.Context(), a, snowflake.Config{}))
	defer flakes.Close()
	s := serve(t, a, service.Config{Snowflake: flakes})
	s.dial().
		do("INCR order", ":1").do("incrby order 10", ":11").do("IncrBy order 1", ":12").do("INCR text:order", "$2", "13").
		do("INCR ordered:order", ":1001").do("INCRBY Ordered:order 5", ":1006").do("INCRBY text:ordered:order 2", "$4", "1008").
		gets(encode("INCR", "shop:订单 1"), ":1").do("INCR segment:ordered:x", ":70").
		do("INCR serial:bill", "$11", "B-0001-2…").do("INCRBY serial:bill 1", "$11", "B-0002-2…").
		do("INCRBY serial:bill 2", "-ERR invalid input: a serial key…").do("INCRBY snowflake: 2", "-ERR invalid input: a snowflake key…")

	id := expect.Value(s.client(redis.Options{}).Incr(t.Context(), "snowflake:").Result())
	if made := expect.Value(flakes.Layout().Decode(id)).Time; time.Since(made).Abs() > time.Minute {
		t.Errorf("Snowflake ID %d is from %v", id, made)
	}
}

func TestNothingButINCRMovesACounter(t *testing.T) {
	l := newServer(t, service.Config{}, allocator.Tag{Name: "narrow", Step: 10, MaxStep: 10}, allocator.Tag{Name: "small", Limit: 5000}).dial()
	for _, command := range []string{"SET order 0", "GET order", "DEL order", "DECR order", "DECRBY order 5", "EXPIRE order 1", "FLUSHALL", "EVAL x 0", "INCRBYFLOAT order 1"} {
		l.do(command, "-ERR invalid input: unknown command…")
	}
	for _, count := range []string{"0", "-1", "10001", "1.5", "x", "99999999999999999999"} {
		l.do("INCRBY order "+count, "-ERR invalid input: the count is…")
	}
	l.do("INCR", "-ERR invalid input: wrong number…").do("INCR order 5", "-ERR invalid input: wrong number…").
		do("SELECT 1", "-ERR invalid input: there is only database 0…").do("SELECT 0", "+OK").
		do("INCR nope", "-ERR unknown tag…").do("INCRBY nope 2", "-ERR unknown tag…").gets(encode("INCR", ""), "-ERR unknown tag…").
		do("INCR Order", `-ERR unknown tag "Order": did you mean "order"?`).
		gets(encode("INCR", "x\r\n:5"), "-ERR unknown tag…").
		do("INCR snowflake:", "-ERR mode is off…").do("INCR snowflake:", "-ERR mode is off…").
		do("INCRBY narrow 11", `-ERR invalid input: tag "narrow" has a max step of 10…`).do("INCRBY narrow 10", ":10").
		do("INCRBY small 101", "-ERR invalid input: count is 101…").do("INCRBY small 100", ":100").
		do("INCR order", ":1")
}

func TestLargeBlocksStopLongBeforeTheyEmptyATagsBudget(t *testing.T) {
	// The burst is 60,000 IDs, and a server's blocks may take a sixteenth of it.
	l := newServer(t, service.Config{}, allocator.Tag{Name: "slow", MaxRate: 100}).dial()
	l.do("INCRBY slow 3700", ":3700").
		do("INCRBY slow 3700", `-TRYAGAIN store unavailable: over budget: tag "slow" has given out its allowance…`).
		do("INCRBY slow 100", ":3800").do("INCR slow", ":3801")
}

func TestAJavaScriptClientGetsLargeIDsAsText(t *testing.T) {
	s := newServer(t, service.Config{}, allocator.Tag{Name: "large", Start: 1<<53 - 1})
	s.dial().do("CLIENT SETINFO LIB-NAME ioredis", "+OK").do("INCR large", ":9007199254740991").do("INCR large", "$16", "9007199254740992")
	s.dial().do("CLIENT SETINFO LIB-NAME redis-py", "+OK").do("INCR large", ":9007199254740993")
}

func TestGoRedisTakesIDsInBothProtocolsAloneAndInPipelines(t *testing.T) {
	for _, protocol := range []int{2, 3} {
		ctx := t.Context()
		client := newServer(t, service.Config{}).client(redis.Options{Protocol: protocol, ClientName: "shop"})
		ids := []int64{expect.Value(client.Incr(ctx, "order").Result())}
		for _, pipelined := range []func(context.Context, func(redis.Pipeliner) error) ([]redis.Cmder, error){client.Pipelined, client.TxPipelined} {
			for _, cmd := range expect.Value(pipelined(ctx, func(p redis.Pipeliner) error {
				for range 5000 {
					p.Incr(ctx, "order")
				}
				return nil
			})) {
				ids = append(ids, cmd.(*redis.IntCmd).Val())
			}
		}
		for i, id := range ids {
			if id != int64(i+1) || len(ids) != 10_001 {
				t.Fatalf("protocol %d: reply %d of %d is %d", protocol, i+1, len(ids), id)
			}
		}
	}
}

func TestBlocksFromTwoServersNeverOverlap(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		tag := allocator.Tag{Name: "tight", Step: 100, MaxStep: 100}
		clients := []*redis.Client{
			serve(t, open(t, db, tag), service.Config{}).client(redis.Options{}),
			serve(t, open(t, db), service.Config{}).client(redis.Options{}),
		}
		got := make([][]int64, 8)
		var wg sync.WaitGroup
		for i := range got {
			wg.Go(func() {
				for round := range int64(10) {
					n, key := 1+round*7, []string{"tight", "tight", "ordered:tight"}[i%3]
					last, err := clients[i%2].IncrBy(t.Context(), key, n).Result()
					if err != nil {
						t.Error(err)
					}
					for id := last - n + 1; id <= last; id++ {
						got[i] = append(got[i], id)
					}
				}
			})
		}
		wg.Wait()
		all := slices.Sorted(slices.Values(slices.Concat(got...)))
		if distinct := len(slices.Compact(slices.Clone(all))); distinct != len(all) || all[0] < 1 {
			t.Errorf("%d of %d IDs are distinct, from %d", distinct, len(all), all[0])
		}
	})
}

func TestInAnOutageIDsComeFromMemoryAndThenAPipelineWaitsOnlyOnce(t *testing.T) {
	t.Parallel()
	db := testdb.New(t, testdb.Postgres)
	network := testdb.Proxy(t, db.Addr)
	l := serve(t, open(t, db.Via(t, network.Addr)), service.Config{}).dial().do("INCR order", ":1")
	network.Cut()
	const unavailable = "-TRYAGAIN store unavailable: the server's log has the cause"
	l.do("INCRBY order 900", ":901").do("INCRBY order 100", unavailable).do("INCRBY order 99", ":1000")
	// Were each to wait its four seconds, the connection's minute would run out.
	l.gets(strings.Repeat(encode("INCR", "order"), 100), slices.Repeat([]string{unavailable}, 100)...)
	network.Heal()
	expect.NoError(t, l.SetDeadline(time.Now().Add(expect.WaitLimit)))
	expect.Eventually(t, "an ID after the outage", func() bool {
		fmt.Fprint(l, encode("INCR", "order"))
		return expect.Value(l.replies.ReadString('\n')) == ":1001\r\n"
	})
}
