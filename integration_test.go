package allot_test

import (
	"bufio"
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestMain(m *testing.M) {
	if driver := os.Getenv("ALLOT_TEST_CHILD"); driver != "" {
		if err := child(driver, os.Args[1]); err != nil {
			log.Fatal(err)
		}
		return
	}
	testdb.Main(m)
}

func TestMigrateAllocateTuneAndRestart(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		ctx := t.Context()
		expect.NoError(t, migrations.Up(ctx, db.DB))
		db.MustExec(t, "CREATE TABLE orders (id BIGINT PRIMARY KEY)")

		for run := range int64(2) {
			a, err := allocator.Open(ctx, db.Driver, db.DSN, allocator.Config{})
			expect.NoError(t, err)
			expect.NoError(t, a.EnsureTag(ctx, allocator.Tag{Name: "order", Step: 1000}))
			var orders allot.Generator = a.Sequence("order")
			for range 5 {
				id, err := orders.Next(ctx)
				expect.NoError(t, err)
				db.MustExec(t, "INSERT INTO orders (id) VALUES (?)", id)
			}
			if got, want := db.Int(t, "SELECT max_id FROM id_generator"), []int64{1000, 5005}[run]; got != want {
				t.Fatalf("run %d reserved up to %d, want %d", run, got, want)
			}
			expect.NoError(t, a.SetTag(ctx, "order", allocator.TagChange{Step: new(int64(5000))}))
			expect.NoError(t, a.Close())
		}
		if highest := db.Int(t, "SELECT MAX(id) FROM orders"); highest != 10 {
			t.Fatalf("ten orders over a restart end at %d", highest)
		}
	})
}

const childIDs = 300

// child prints IDs, each as soon as it has it.
func child(driver, dsn string) error {
	ctx := context.Background()
	a, err := allocator.Open(ctx, driver, dsn, allocator.Config{Timeout: expect.WaitLimit})
	if err != nil {
		return err
	}
	for range childIDs {
		id, err := a.Next(ctx, "order")
		if err != nil {
			return err
		}
		fmt.Println(id)
	}
	return a.Close()
}

// runChild returns a process's IDs, killing it after killAt of them unless that is 0.
func runChild(db *testdb.DB, killAt int) (ids []int64, err error) {
	cmd := exec.Command(os.Args[0], db.DSN)
	cmd.Env = append(os.Environ(), "ALLOT_TEST_CHILD="+db.Driver, "GORACE=atexit_sleep_ms=0")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		id, _ := strconv.ParseInt(lines.Text(), 10, 64)
		if ids = append(ids, id); len(ids) == killAt {
			_ = cmd.Process.Kill()
		}
	}
	if err := cmd.Wait(); (err != nil && killAt == 0) || stderr.Len() > 0 || !slices.IsSorted(ids) {
		return nil, fmt.Errorf("child: %v, %s, with IDs %v", err, &stderr, ids)
	}
	return ids, nil
}

// reserveByHand does what a client without Allot does.
func reserveByHand(db *sql.DB) (ids []int64, err error) {
	tx, err := db.Begin()
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.Exec("UPDATE id_generator SET max_id = max_id + step WHERE biz_tag = 'order'"); err != nil {
		return nil, err
	}
	var last, step int64
	if err := tx.QueryRow("SELECT max_id, step FROM id_generator WHERE biz_tag = 'order'").Scan(&last, &step); err != nil {
		return nil, err
	}
	for id := last - step + 1; id <= last; id++ {
		ids = append(ids, id)
	}
	return ids, tx.Commit()
}

func TestEightProcessesSomeKilledBesideAClassicClientShareNoID(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		db.MustExec(t, "INSERT INTO id_generator (biz_tag, max_id, step, max_step) VALUES ('order', 0, 7, 28)")

		got := make([][]int64, 9)
		record := func(slot int, ids []int64, err error) {
			if got[slot] = append(got[slot], ids...); err != nil {
				t.Error(err)
			}
		}
		var processes, classic sync.WaitGroup
		for slot := range 8 {
			processes.Go(func() {
				if slot%2 == 1 {
					ids, err := runChild(db, 17*slot)
					record(slot, ids, err)
				}
				ids, err := runChild(db, 0)
				record(slot, ids, err)
			})
		}
		if db.Kind == testdb.SQLite {
			db.SetMaxOpenConns(1)
			db.MustExec(t, "PRAGMA busy_timeout = 60000")
		}
		running, stop := context.WithCancel(t.Context())
		classic.Go(func() {
			for pace := time.Tick(10 * time.Millisecond); running.Err() == nil; <-pace {
				ids, err := reserveByHand(db.DB)
				record(8, ids, err)
			}
		})
		processes.Wait()
		stop()
		classic.Wait()

		all := slices.Sorted(slices.Values(slices.Concat(got...)))
		if n := len(all); n < 8*childIDs || len(got[8]) == 0 || all[0] < 1 || len(slices.Compact(all)) != n {
			t.Fatalf("%d IDs, %d of them by hand, and %d distinct", n, len(got[8]), len(slices.Compact(all)))
		}
	})
}
