//go:build unix

// Package upgrade tests today's code on what the first release, commit 3ad2019, left
// with its users: the data that it stored, and the programs and commands that its
// manual taught. The fault suite covers upgrades under running processes.
package upgrade

import (
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/e2e/internal/allotcmd"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/serial"
	"github.com/allot/allot/snowflake"
)

func TestMain(m *testing.M) { allotcmd.Main(m) }

// readStored returns a file that testdata/make-stored.sh made with the released command.
func readStored(name string) string {
	return string(expect.Value(os.ReadFile(filepath.Join("testdata/stored", name))))
}

// readPairs returns the two columns of a stored file. In most, they are the arguments
// of an allot command and the last line that it printed.
func readPairs(t *testing.T, name string) map[string]string {
	pairs := map[string]string{}
	for line := range strings.Lines(readStored(name)) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		pairs[key] = value
	}
	if len(pairs) == 0 {
		t.Fatalf("%s is empty", name)
	}
	return pairs
}

func number(text string) int64 {
	return expect.Value(strconv.ParseInt(strings.TrimSpace(text), 10, 64))
}

func TestEverythingInAStoredDatabaseIsKeptAndGoesOnAboveWhatWasIssued(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		loadDatabase(t, db)
		shell := allotcmd.NewShell(t, "ALLOT_DSN="+db.URL, "ALLOT_REDIS="+testdb.Redis(t), "ALLOT_REDIS_PREFIX="+loadRedis(t, db.Kind))
		issued := readPairs(t, string(db.Kind)+"/issued.tsv")
		killed := standingLease(t, db)

		shell.Run("allot", "migrate", "up")

		a, err := allocator.Open(t.Context(), db.Driver, db.DSN, allocator.Config{})
		expect.NoError(t, err)
		defer a.Close()
		checkTags(t, a)
		checkSeries(t, a, issued)
		expect.Equal(t, "the lease", standingLease(t, db), killed)
		checkOperatorsRecords(t, db, shell)
		for command, last := range issued {
			next, _, _ := strings.Cut(shell.Run("allot", strings.Fields(command)...), "\n")
			checkGoesOn(t, db.Kind, killed, command, last, next)
		}
	})
}

// loadDatabase fills an empty database with the stored one of its kind.
func loadDatabase(t *testing.T, db *testdb.DB) {
	if db.Kind == testdb.SQLite {
		expect.NoError(t, os.WriteFile(db.DSN, []byte(readStored("sqlite/ids.db")), 0o600))
		return
	}
	dsn := db.DSN
	if db.Kind != testdb.Postgres {
		dsn = db.With("multiStatements=true")
	}
	pool, err := sql.Open(db.Driver, dsn) // a dump changes its session's settings, so it gets its own
	expect.NoError(t, err)
	defer pool.Close()
	_, err = pool.Exec(readStored(string(db.Kind) + "/dump.sql"))
	expect.NoError(t, err)
}

// loadRedis puts the stored hash of the tag "cached" in Redis, and returns its key's prefix.
func loadRedis(t *testing.T, kind testdb.Kind) (prefix string) {
	client := redis.NewClient(expect.Value(redis.ParseURL(testdb.Redis(t))))
	defer client.Close()
	// The hash names the Redis server that holds it by its replication ID. Give it this
	// server's, as if Redis had gone on running through the upgrade.
	hash := readPairs(t, string(kind)+"/redis-hash.tsv")
	_, database, _ := strings.Cut(hash["origin"], "/")
	info := expect.Value(client.Info(t.Context(), "replication").Result())
	hash["origin"] = regexp.MustCompile(`master_replid:(\w+)`).FindStringSubmatch(info)[1] + "/" + database

	prefix = rand.Text() + ":"
	expect.NoError(t, client.HSet(t.Context(), prefix+"{cached}", hash).Err())
	return prefix
}

func checkTags(t *testing.T, a *allocator.Allocator) {
	type settings struct{ step, maxStep, limit, maxRate int64 }
	for name, want := range map[string]settings{
		"plain":  {step: 1000},
		"high":   {step: 500, maxStep: 5000},
		"narrow": {step: 10, maxStep: 10, limit: 1<<31 - 1, maxRate: 1},
	} {
		tag, err := a.Tag(t.Context(), name)
		expect.NoError(t, err)
		expect.Equal(t, "the settings of "+name, settings{tag.Step, tag.MaxStep, tag.Limit, tag.MaxRate}, want)
	}
}

// checkSeries looks at the stored numbers. The next serial alone would prove little,
// since a later day or year starts again at 1.
func checkSeries(t *testing.T, a *allocator.Allocator, issued map[string]string) {
	type series struct{ tag, format, zone, last string }
	list, err := serial.List(t.Context(), a)
	expect.NoError(t, err)
	expect.Equal(t, "the number of series", len(list), 2)
	for i, want := range []series{
		{"daily", "ORD-{date}-{n:6}", "Asia/Shanghai", issued["serial daily -n 3"]},
		{"yearly", "INV-{yyyy}-{n:8}", "UTC", issued["serial yearly -n 3"]},
	} {
		expect.Equal(t, "a series", series{list[i].Tag, list[i].Format, list[i].Zone, list[i].Last}, want)
	}
}

// A lease is the worker and the last millisecond that a process had reserved when it was killed.
type lease struct{ worker, until int64 }

func standingLease(t *testing.T, db *testdb.DB) lease {
	const from = " FROM allot_leases WHERE token <> ''"
	return lease{db.Int(t, "SELECT worker"+from), db.Int(t, "SELECT until_ms"+from)}
}

func checkOperatorsRecords(t *testing.T, db *testdb.DB, shell *allotcmd.Shell) {
	if db.Kind != testdb.SQLite {
		var adoptions []struct{ Tag, Stage, Fence string }
		expect.NoError(t, json.Unmarshal([]byte(shell.Run("allot", "adopt", "status", "--json")), &adoptions))
		if len(adoptions) != 1 || adoptions[0].Tag != "adopted" || adoptions[0].Stage != "begun" || adoptions[0].Fence != "7000000000000000000" {
			t.Errorf("the adoption has become %+v", adoptions)
		}
	}
	expect.Equal(t, "the import's fence", db.Int(t, "SELECT fence FROM allot_imports WHERE biz_tag = 'imported'"), 6000000000001000000)
}

// checkGoesOn compares the first ID that a command prints today with the last that it
// printed in the first release.
func checkGoesOn(t *testing.T, kind testdb.Kind, killed lease, command, last, next string) {
	switch scheme := strings.Fields(command)[0]; scheme {
	case "serial": // within a series, text order is the order of issue
		if len(next) != len(last) || next <= last {
			t.Errorf("allot %s: got %s after %s", command, next, last)
		}
	case "snowflake":
		before, now := expect.Value(snowflake.JS().Decode(number(last))), expect.Value(snowflake.JS().Decode(number(next)))
		// If this machine's clock is behind the one that made the data, another worker may issue lower IDs.
		otherWorkerInThePast := now.Worker != before.Worker && time.Now().Before(before.Time)
		if number(next) <= number(last) && !otherWorkerInThePast {
			t.Errorf("allot %s: got %+v after %+v", command, now, before)
		}
		if int64(now.Worker) == killed.worker && now.Time.UnixMilli() <= killed.until {
			t.Errorf("allot %s: got %+v within the lease %+v", command, now, killed)
		}
	default:
		skipped := number(next) - number(last) - 1
		if skipped < 0 {
			t.Errorf("allot %s: got %s after %s", command, next, last)
		}
		// A loaded dump is a failover, and jumps. The SQLite file is none, and may lose
		// only the rest of a range of 1,000 that processes share.
		if kind == testdb.SQLite && skipped >= 1000 {
			t.Errorf("allot %s: jumped from %s to %s", command, last, next)
		}
	}
}

func TestAStoredSnowflakeStateFileKeepsIDsAboveThoseIssued(t *testing.T) {
	t.Parallel()
	last := number(readStored("snowflake-issued.txt"))
	stored, absent := filepath.Join(t.TempDir(), "state"), filepath.Join(t.TempDir(), "state")
	writeFile(t, readStored("snowflake.state"), stored)
	synctest.Test(t, func(t *testing.T) {
		// The clock is set to a minute before that ID, so only the file can keep new ones above it.
		time.Sleep(time.Until(expect.Value(snowflake.Default().Decode(last)).Time) - time.Minute)
		next := func(stateFile string) int64 {
			g, err := snowflake.Fixed(7, snowflake.Config{StateFile: stateFile})
			expect.NoError(t, err)
			defer g.Close()
			return expect.Value(g.Next(t.Context()))
		}
		if id := next(stored); id <= last {
			t.Errorf("got %d after %d", id, last)
		}
		if id := next(absent); id > last {
			t.Errorf("got %d after %d without the file, so this test proves nothing", id, last)
		}
	})
}

func TestPublicIDsAreTheSameAsInTheFirstRelease(t *testing.T) {
	t.Parallel()
	shell := allotcmd.NewShell(t, "ALLOT_KEY=000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f")
	for command, public := range readPairs(t, "public-ids.tsv") {
		args := strings.Fields(command) // opaque encode TAG ID FLAG...
		expect.Equal(t, command, shell.Run("allot", args...), public)
		id := args[3]
		args[1], args[3] = "decode", public
		expect.Equal(t, strings.Join(args, " "), shell.Run("allot", args...), id)
	}
}
