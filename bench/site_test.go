package bench

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/autoinc"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/redisid"
	"github.com/allot/allot/serial"
	"github.com/allot/allot/snowflake"
)

// A site is a column of the matrix: a database at some distance, with every scheme on it.
type site struct {
	*testing.B
	name  string
	far   bool
	db    *testdb.DB
	alloc *allocator.Allocator
	redis *redis.Client

	// The schemes whose IDs are int64.
	segment, ordered, ticket, inRedis, flake scheme
	serial                                   *serial.Series
}

type scheme struct {
	name string
	allot.Generator
}

var siteNames = map[testdb.Kind]string{testdb.MySQL: "MySQL", testdb.MariaDB: "MariaDB", testdb.Postgres: "PostgreSQL", testdb.SQLite: "SQLite"}

func eachSite(b *testing.B, f func(*site)) {
	for _, kind := range []testdb.Kind{testdb.MySQL, testdb.MariaDB, testdb.Postgres, testdb.SQLite} {
		b.Run(string(kind), func(b *testing.B) { f(newSite(b, kind, false)) })
	}
	b.Run("mysql-far", func(b *testing.B) { f(newSite(b, testdb.MySQL, true)) })
}

func newSite(b *testing.B, kind testdb.Kind, far bool) *site {
	s := &site{B: b, name: siteNames[kind], far: far, db: migrated(b, kind)}
	if far {
		s.name, s.db = s.name+" 5 ms away", away(b, s.db)
	}
	conns := 64
	if kind == testdb.SQLite {
		conns = 1
		s.db.MustExec(b, "PRAGMA journal_mode = WAL")
		s.db.MustExec(b, "PRAGMA busy_timeout = 10000")
	}
	s.db.SetMaxOpenConns(conns)
	s.db.SetMaxIdleConns(conns)
	s.alloc = open(b, s.db, "segment", "ordered", "redis")

	options, err := redis.ParseURL(testdb.Redis(b))
	expect.NoError(b, err)
	options.PoolSize = 64
	s.redis = redis.NewClient(options)
	b.Cleanup(func() { _ = s.redis.Close() })

	tickets, err := autoinc.New(b.Context(), s.alloc, autoinc.Config{})
	expect.NoError(b, err)
	s.serial, err = serial.New(b.Context(), s.alloc, serial.Config{Tag: "serial", Format: "ORD-{date}-{n:9}"})
	expect.NoError(b, err)
	s.segment = scheme{"segment", s.alloc.Sequence("segment")}
	s.ordered = scheme{"ordered", s.alloc.Ordered("ordered")}
	s.ticket = scheme{"ticket", tickets}
	s.inRedis = scheme{"Redis", redisid.New(s.alloc, s.redis, redisid.Config{Prefix: s.prefix()}).Sequence("redis")}
	s.flake = scheme{"Snowflake", s.lease(1)}
	return s
}

func (s *site) prefix() string { return "bench:" + s.db.Name + ":" }

func (s *site) lease(workers int) *snowflake.Generator {
	g, err := snowflake.Lease(s.Context(), s.alloc, snowflake.Config{Workers: workers})
	expect.NoError(s, err)
	s.Cleanup(func() { _ = g.Close() })
	return g
}

// record puts a result in the matrix: Allot's figure, and its speed as a multiple of the baseline's.
func (s *site) record(through, name, baseline string, show func(float64) string, ours, base float64) {
	matrix.set([]string{through, name, baseline}, s.name, fmt.Sprintf("%s (%s×)", show(ours), figure(base/ours)))
}

var tables atomic.Int64

// insert returns the classic ticket server: one prepared INSERT an ID.
func (s *site) insert() work {
	name := fmt.Sprint("baseline", tables.Add(1))
	key := map[string]string{"mysql": "BIGINT AUTO_INCREMENT PRIMARY KEY", "pgx": "BIGSERIAL PRIMARY KEY", "sqlite": "INTEGER PRIMARY KEY AUTOINCREMENT"}[s.db.Driver]
	s.db.MustExec(s, "CREATE TABLE "+name+" (id "+key+", stub INT)")
	stmt, err := s.db.Prepare("INSERT INTO " + name + " (stub) VALUES (0)")
	expect.NoError(s, err)
	s.Cleanup(func() { _ = stmt.Close() })
	return repeat(s, func() error { _, err := stmt.Exec(); return err })
}

func (s *site) incr() work {
	return repeat(s, func() error { return s.redis.Incr(s.Context(), s.prefix()+"baseline").Err() })
}
