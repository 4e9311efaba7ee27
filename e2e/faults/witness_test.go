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

// promised is the bound that the docs give for an advance or a repair to reach
// every process.
const promised = 3 * time.Second

// requirePrompt requires that one of a few tries takes no longer than promised, so
// that a stall of the machine does not fail the test. Each try should start just
// after the processes have polled, which is the worst moment.
func requirePrompt(t *testing.T, what string, try func() time.Duration) {
	t.Helper()
	var took []time.Duration
	for len(took) < 6 {
		if took = append(took, try()); slices.Min(took) <= promised {
			return
		}
	}
	t.Errorf("%s took %v, want at most %v", what, took, promised)
}

// A witness is a live process that holds far more IDs than a test draws one by one,
// so that it leaves its segment only by dropping it.
type witness struct {
	*allocator.Allocator
	t   *testing.T
	log bytes.Buffer // read it only after Close
}

const roomyStep = 100_000

var roomy = allocator.Tag{Name: "roomy", Step: roomyStep, MaxStep: roomyStep}

// newRoomyDB returns a database that holds just the roomy tag.
func newRoomyDB(t *testing.T, k testdb.Kind) *testdb.DB {
	db := testdb.New(t, k)
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	operate(t, db, func(a *allocator.Allocator, ctx context.Context) error { return a.CreateTag(ctx, roomy) })
	return db
}

func newWitness(t *testing.T, db *testdb.DB) *witness {
	w := &witness{t: t}
	var err error
	w.Allocator, err = allocator.Open(t.Context(), db.Driver, db.DSN, allocator.Config{Warm: []string{roomy.Name}, Logger: slog.New(slog.NewTextHandler(&w.log, nil))})
	expect.NoError(t, err)
	t.Cleanup(func() { _ = w.Close() })
	return w
}

func (w *witness) next() int64 {
	id, err := w.Next(w.t.Context(), roomy.Name)
	expect.NoError(w.t, err)
	return id
}

// awaitAbove returns how long it took until every witness issued an ID above past.
func awaitAbove(past int64, witnesses ...*witness) time.Duration {
	start := time.Now()
	for _, w := range witnesses {
		expect.Eventually(w.t, "a process to drop its buffer", func() bool { return w.next() > past })
	}
	return time.Since(start)
}

// awaitHeartbeat returns just after the database has recorded a new heartbeat.
func (w *witness) awaitHeartbeat() {
	heartbeat := func() time.Time {
		history, err := w.History(w.t.Context())
		expect.NoError(w.t, err)
		return history.Heartbeat
	}
	last := heartbeat()
	expect.Eventually(w.t, "a heartbeat", func() bool { return heartbeat().After(last) })
}

func roomyMark(t *testing.T, db *testdb.DB) int64 {
	return db.Int(t, "SELECT max_id FROM id_generator WHERE biz_tag = ?", roomy.Name)
}

// backUpRows saves the rows of the tags and the history, and returns the way to
// put them back into the same tables. Only a live process can notice that.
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
		db := newRoomyDB(t, k)
		first, second, operator := newWitness(t, db), newWitness(t, db), openAllocator(t, db)
		advance := func() time.Duration {
			past := roomyMark(t, db) + 1<<30
			expect.NoError(t, operator.AdvanceTag(t.Context(), roomy.Name, past))
			return awaitAbove(past, first, second)
		}
		advance() // it ends with a poll
		requirePrompt(t, "an advance", advance)
	})
}

func TestAnIdleProcessRepairsRestoredRowsWithinThreeSeconds(t *testing.T) {
	onEach(t, servers, func(t *testing.T, k testdb.Kind) {
		db := newRoomyDB(t, k)
		idle := newWitness(t, db)
		requirePrompt(t, "a repair", func() time.Duration {
			restore := backUpRows(t, db)
			var lost allot.Segment // above all that the idle process knows of
			operate(t, db, func(a *allocator.Allocator, ctx context.Context) (err error) {
				lost, err = a.Reserve(ctx, roomy.Name, 1)
				return err
			})
			idle.awaitHeartbeat()
			failovers := idle.Stats().Failovers
			restore()
			injected(t, "rows restored under an idle process")
			start := time.Now()
			expect.Eventually(t, "the process to notice", func() bool { return idle.Stats().Failovers > failovers })
			took := time.Since(start)

			operate(t, db, func(a *allocator.Allocator, ctx context.Context) error {
				segment, err := a.Reserve(ctx, roomy.Name, 1)
				if err == nil && segment.First <= lost.Last {
					t.Errorf("a new process reserved %+v, and %+v had been reserved before", segment, lost)
				}
				return err
			})
			return took
		})
	})
}

// If the second process gets the first one's segment, the counter is again where
// the first left it, and its own row tells that process nothing.
func TestTwoProcessesThatMayShareASegmentAfterARestoreBothDropIt(t *testing.T) {
	onEach(t, servers, func(t *testing.T, k testdb.Kind) {
		requirePrompt(t, "dropping the segment", func() time.Duration {
			db := newRoomyDB(t, k)
			second := newWitness(t, db)
			restore := backUpRows(t, db)
			first := newWitness(t, db)
			first.next()
			end := roomyMark(t, db)
			first.awaitHeartbeat()

			restore()
			injected(t, "rows restored under two processes")
			start := time.Now()
			// This empties the second's own segment, so it asks for the next: the first one's.
			expect.NoError(t, second.Fill(t.Context(), roomy.Name, make([]int64, roomyStep)))
			awaitAbove(end, first, second)
			took := time.Since(start)

			if a, b := first.Stats(), second.Stats(); a.Failovers != 1 || b.Failovers != 1 || a.Jumps+a.Repairs+b.Jumps+b.Repairs == 0 {
				t.Errorf("want one failover and a jump or repair, got %+v and %+v", a, b)
			}
			for _, w := range []*witness{first, second} {
				expect.NoError(t, w.Close())
				if log := w.log.String(); !strings.Contains(log, "level=ERROR") {
					t.Errorf("a process logged no error:\n%s", log)
				}
			}
			return took
		})
	})
}
