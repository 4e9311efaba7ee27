package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

// promisedDelay is the time within which, as the manual says, an advance or a repair
// reaches every process.
const promisedDelay = 3 * time.Second

// requireWithinPromisedDelay requires that one of six tries takes no longer than
// promisedDelay, so that a stall of the machine does not fail the test. Each try should
// start just after the processes have polled, which is the worst moment.
func requireWithinPromisedDelay(t *testing.T, what string, try func() time.Duration) {
	t.Helper()
	var took []time.Duration
	for len(took) < 6 {
		if took = append(took, try()); slices.Min(took) <= promisedDelay {
			return
		}
	}
	t.Errorf("%s took %v, want at most %v", what, took, promisedDelay)
}

// A liveProcess stands for a running process. Its segment holds far more IDs than a test
// takes one by one, so an ID from beyond the segment shows that it was dropped.
type liveProcess struct {
	*allocator.Allocator
	t   *testing.T
	log bytes.Buffer // read it only after Close
}

const largeStep = 100_000

var largeStepTag = allocator.Tag{Name: "large", Step: largeStep, MaxStep: largeStep}

// newLargeStepDB returns a database that holds just that tag.
func newLargeStepDB(t *testing.T, k testdb.Kind) *testdb.DB {
	db := testdb.New(t, k)
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	withAllocator(t, db, func(a *allocator.Allocator, ctx context.Context) error { return a.CreateTag(ctx, largeStepTag) })
	return db
}

func newLiveProcess(t *testing.T, db *testdb.DB) *liveProcess {
	w := &liveProcess{t: t}
	var err error
	w.Allocator, err = allocator.Open(t.Context(), db.Driver, db.DSN, allocator.Config{Warm: []string{largeStepTag.Name}, Logger: slog.New(slog.NewTextHandler(&w.log, nil))})
	expect.NoError(t, err)
	t.Cleanup(func() { _ = w.Close() })
	return w
}

func (w *liveProcess) next() int64 {
	id, err := w.Next(w.t.Context(), largeStepTag.Name)
	expect.NoError(w.t, err)
	return id
}

// awaitAbove returns how long it took until every process issued an ID above past.
func awaitAbove(past int64, processes ...*liveProcess) time.Duration {
	start := time.Now()
	for _, w := range processes {
		expect.Eventually(w.t, "a process to drop its buffer", func() bool { return w.next() > past })
	}
	return time.Since(start)
}

// awaitHeartbeat returns just after the database has recorded a new heartbeat.
func (w *liveProcess) awaitHeartbeat() {
	heartbeat := func() time.Time {
		history, err := w.History(w.t.Context())
		expect.NoError(w.t, err)
		return history.Heartbeat
	}
	last := heartbeat()
	expect.Eventually(w.t, "a heartbeat", func() bool { return heartbeat().After(last) })
}

func largeStepMark(t *testing.T, db *testdb.DB) int64 {
	return db.Int(t, "SELECT max_id FROM id_generator WHERE biz_tag = ?", largeStepTag.Name)
}

// backUpRows saves the rows of the tags and the history, and returns a function that
// puts them back into the same tables. Only a running process can notice such a restore.
func backUpRows(t *testing.T, db *testdb.DB) (restore func()) {
	var statements []string
	for _, table := range []string{"allot_history", "allot_failovers", "id_generator"} {
		rows, err := db.Query("SELECT * FROM " + table + " LIMIT 0")
		expect.NoError(t, err)
		names, err := rows.Columns()
		expect.NoError(t, errors.Join(err, rows.Err(), rows.Close()))
		columns := strings.Join(slices.DeleteFunc(names, func(name string) bool { return name == "tag_key" }), ", ") // the server computes it
		db.MustExec(t, "DROP TABLE IF EXISTS saved_"+table)
		db.MustExec(t, fmt.Sprintf("CREATE TABLE saved_%s AS SELECT %s FROM %[1]s", table, columns))
		statements = append(statements, "DELETE FROM "+table, fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM saved_%[1]s", table, columns))
	}
	try := func() error {
		tx, err := db.Begin()
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		for _, statement := range statements {
			if _, err := tx.Exec(statement); err != nil {
				return err
			}
		}
		return tx.Commit()
	}
	return func() {
		expect.Eventually(t, "the rows to be restored", func() bool {
			err := try()
			if err != nil {
				t.Log(err) // it may have deadlocked with a reservation
			}
			return err == nil
		})
	}
}

func TestAnAdvanceReachesEveryProcessWithinThreeSeconds(t *testing.T) {
	onEach(t, databases, func(t *testing.T, k testdb.Kind) {
		db := newLargeStepDB(t, k)
		first, second, operator := newLiveProcess(t, db), newLiveProcess(t, db), openAllocator(t, db)
		advance := func() time.Duration {
			past := largeStepMark(t, db) + 1<<30
			expect.NoError(t, operator.AdvanceTag(t.Context(), largeStepTag.Name, past))
			return awaitAbove(past, first, second)
		}
		advance() // it ends with a poll
		requireWithinPromisedDelay(t, "an advance", advance)
	})
}

func TestAnIdleProcessRepairsRestoredRowsWithinThreeSeconds(t *testing.T) {
	onEach(t, servers, func(t *testing.T, k testdb.Kind) {
		db := newLargeStepDB(t, k)
		idle := newLiveProcess(t, db)
		requireWithinPromisedDelay(t, "a repair", func() time.Duration {
			restore := backUpRows(t, db)
			var lost allot.Segment // above all that the idle process knows of
			withAllocator(t, db, func(a *allocator.Allocator, ctx context.Context) (err error) {
				lost, err = a.Reserve(ctx, largeStepTag.Name, 1)
				return err
			})
			idle.awaitHeartbeat()
			failovers := idle.Stats().Failovers
			restore()
			countFault(t, "rows restored under an idle process")
			start := time.Now()
			expect.Eventually(t, "the process to notice", func() bool { return idle.Stats().Failovers > failovers })
			took := time.Since(start)

			withAllocator(t, db, func(a *allocator.Allocator, ctx context.Context) error {
				segment, err := a.Reserve(ctx, largeStepTag.Name, 1)
				if err == nil && segment.First <= lost.Last {
					t.Errorf("a new process reserved %+v, and %+v had been reserved before", segment, lost)
				}
				return err
			})
			return took
		})
	})
}

// After the restore, the second process may reserve the segment that the first one
// holds. The counter is then back where the first left it, so the tag's row alone
// cannot tell the first process that anything has happened.
func TestTwoProcessesThatMayShareASegmentAfterARestoreBothDropIt(t *testing.T) {
	onEach(t, servers, func(t *testing.T, k testdb.Kind) {
		requireWithinPromisedDelay(t, "dropping the segment", func() time.Duration {
			db := newLargeStepDB(t, k)
			second := newLiveProcess(t, db)
			restore := backUpRows(t, db)
			first := newLiveProcess(t, db)
			first.next()
			end := largeStepMark(t, db)
			first.awaitHeartbeat()

			restore()
			countFault(t, "rows restored under two processes")
			start := time.Now()
			// This empties the second's own segment, so it asks for the next: the first one's.
			expect.NoError(t, second.Fill(t.Context(), largeStepTag.Name, make([]int64, largeStep)))
			awaitAbove(end, first, second)
			took := time.Since(start)

			if a, b := first.Stats(), second.Stats(); a.Failovers != 1 || b.Failovers != 1 || a.Jumps+a.Repairs+b.Jumps+b.Repairs == 0 {
				t.Errorf("want one failover and a jump or repair, got %+v and %+v", a, b)
			}
			for _, w := range []*liveProcess{first, second} {
				expect.NoError(t, w.Close())
				if log := w.log.String(); !strings.Contains(log, "level=ERROR") {
					t.Errorf("a process logged no error:\n%s", log)
				}
			}
			return took
		})
	})
}
