package gapless_test

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/allot/allot"
	"github.com/allot/allot/gapless"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestEachScopeAndPeriodCountsFromOne(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		ctx := t.Context()
		s := newShop(t, db, gapless.Config{Format: "INV/{fy}/{n:5}", YearStarts: time.April, Zone: "Asia/Kolkata"})
		newYear := time.Date(2027, 3, 31, 18, 30, 0, 0, time.UTC)
		s.wantNext(t, "acme", newYear.Add(-time.Second), "INV/2026/00001")
		s.wantNext(t, "acme", newYear, "INV/2027/00001")
		s.wantNext(t, "acme", day(2026, time.April, 1), "INV/2026/00002")
		s.wantNext(t, "", newYear, "INV/2027/00001")

		tx := s.begin(t, sql.LevelDefault)
		batch := make([]gapless.Number, 3)
		expect.NoError(t, s.invoices.FillAt(ctx, tx, "acme", newYear, batch))
		if want := "[INV/2027/00002 INV/2027/00003 INV/2027/00004]"; fmt.Sprint(batch) != want || batch[2].N != 4 || batch[2].Period != "2027" {
			t.Errorf("the batch is %#v, want %s", batch, want)
		}
		expect.NoError(t, s.invoices.Fill(ctx, tx, "never kept", batch))
		expect.NoError(t, tx.Rollback())
		s.wantNext(t, "acme", newYear, "INV/2027/00002")

		wantList(t, s.invoices.List(ctx), "[{ 2027 1 1} {acme 2026 1 2} {acme 2027 1 2}]")
		wantList(t, s.invoices.ListScope(ctx, ""), "[{ 2027 1 1}]")
		expect.Error(t, migrations.Down(ctx, db.DB), allot.ErrUnsafe, "3 gapless counter(s)")

		for _, scope := range []string{"acme", ""} {
			expect.NoError(t, s.commit(t, func(tx *sql.Tx) error { return s.invoices.Delete(ctx, tx, scope) }))
		}
		wantList(t, s.invoices.List(ctx), "[]")
		s.wantNext(t, "acme", newYear, "INV/2027/00001")
	})
}

func TestAScopeCanStartAtAnyNumberButNeverJumps(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		s := newShop(t, db, gapless.Config{Format: "{yy}-{n:4}"})
		start := func(first int64) error {
			return s.commit(t, func(tx *sql.Tx) error { return s.invoices.StartAt(t.Context(), tx, "acme", day(2027, 1, 2), first) })
		}
		expect.NoError(t, start(5000))
		expect.NoError(t, start(9997)) // a correction, before any use
		wantList(t, s.invoices.List(t.Context()), "[{acme 2027 9997 9996}]")
		s.wantNext(t, "acme", day(2027, 6, 1), "27-9997")
		expect.NoError(t, start(9997))
		expect.Error(t, start(1), allot.ErrUnsafe, "has issued 9997 to 9997")
		expect.Error(t, start(9999), allot.ErrUnsafe, "skip or repeat")
		expect.Error(t, start(0), allot.ErrInvalid, "1 to 9999")
		expect.Error(t, start(10000), allot.ErrInvalid, "1 to 9999")
		s.wantNext(t, "acme", day(2028, 1, 1), "28-0001")

		// A batch that does not fit takes nothing, though its transaction commits.
		expect.Error(t, s.commit(t, func(tx *sql.Tx) error {
			return s.invoices.FillAt(t.Context(), tx, "acme", day(2027, 6, 1), make([]gapless.Number, 3))
		}), allot.ErrExhausted, "more digits")
		s.wantNext(t, "acme", day(2027, 6, 1), "27-9998")
		s.wantNext(t, "acme", day(2027, 6, 1), "27-9999")
		open(t, db.Driver, appDSN(db), gapless.Config{Format: "{yy}-{n:5}"})
		open(t, db.Driver, appDSN(db), gapless.Config{}).wantNext(t, "acme", day(2027, 6, 1), "27-10000")
	})
}

func TestScopesAreTheirExactText(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		s := newShop(t, db, gapless.Config{Format: "{scope}-{n}"})
		other := s
		if db.Driver == "mysql" {
			other = open(t, db.Driver, db.With("charset=latin1&clientFoundRows=true&sql_mode=%27NO_BACKSLASH_ESCAPES,ANSI_QUOTES%27"), gapless.Config{})
		}
		for _, scope := range []string{"cafe", "Cafe", "café", "0", "00", `'); DROP TABLE invoices; -- \`, "? $1 %s {n}", "店🙂", strings.Repeat("x", 128)} {
			s.wantNext(t, scope, time.Now(), scope+"-1")
			other.wantNext(t, scope, time.Now(), scope+"-2")
			wantList(t, other.invoices.ListScope(t.Context(), scope), "[{"+scope+" all 1 2}]")
		}
		tx := s.begin(t, sql.LevelDefault)
		for scope, words := range map[string]string{
			"": "is empty", "cafe\n": "invisible", " cafe": "space", "ca\u3164fe": "invisible", "cafe\u0301": "NFC",
			"\xff": "UTF-8", strings.Repeat("x", 1<<20): "longer than 128",
		} {
			expect.Error(t, expect.ErrorOf(s.invoices.Next(t.Context(), tx, scope)), allot.ErrInvalid, words)
		}
		expect.Error(t, expect.ErrorOf(s.invoices.NextAt(t.Context(), tx, "cafe", time.Time{})), allot.ErrInvalid, "check the date")
	})
}

func TestANumberNeedsAnOpenTransaction(t *testing.T) {
	db := testdb.New(t, testdb.SQLite)
	ctx, s := t.Context(), newShop(t, db, gapless.Config{})
	conn, err := s.Conn(ctx)
	expect.NoError(t, err)
	defer conn.Close()
	done := s.begin(t, sql.LevelDefault)
	expect.NoError(t, done.Commit())
	for _, tx := range []gapless.Tx{s.DB, s.DB.DB, conn, done, nil, (*sql.Tx)(nil)} {
		expect.Error(t, expect.ErrorOf(s.invoices.Next(ctx, tx, "acme")), allot.ErrInvalid, "transaction")
		expect.Error(t, s.invoices.Start(ctx, tx, "acme", 5), allot.ErrInvalid, "transaction")
		expect.Error(t, s.invoices.Delete(ctx, tx, "acme"), allot.ErrInvalid, "transaction")
	}
	wantList(t, s.invoices.List(ctx), "[]")
}

func TestADefinitionIsStoredOnceAndCannotChange(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		define := func(cfg gapless.Config) error { return expect.ErrorOf(gapless.New(t.Context(), db.DB, cfg)) }
		cfg := gapless.Config{Name: "invoice", Format: "号{fy}{mm}-{n}", Zone: "Europe/London", Reset: gapless.Year, YearStarts: time.April}
		expect.Error(t, define(cfg), allot.ErrSchema, "allot migrate up")
		install(t, db)
		var processes errgroup.Group
		for range 6 {
			processes.Go(func() error { return define(cfg) })
		}
		expect.NoError(t, processes.Wait())

		for _, changed := range []gapless.Config{{Format: "{fy}{mm}-{n}"}, {Zone: "UTC"}, {Reset: gapless.Month}, {YearStarts: time.July}} {
			changed.Name = "invoice"
			expect.Error(t, define(changed), allot.ErrUnsafe, `"号{fy}{mm}-{n}" in zone Europe/London, starting again each year, with years that start in April`)
		}
		expect.Error(t, define(gapless.Config{Name: "Invoice"}), allot.ErrTagExists, "only by case")
		expect.Error(t, define(gapless.Config{}), allot.ErrInvalid, "no name")
		expect.Error(t, define(gapless.Config{Name: "receipt", Format: "{mm}-{n}"}), allot.ErrInvalid, "would repeat")
		open(t, db.Driver, appDSN(db), gapless.Config{}).wantNext(t, "", day(2027, 3, 1), "号202603-1")
	})
}

func TestAListGoesOnAcrossPages(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		s := newShop(t, db, gapless.Config{Format: "{yyyy}-{n}"})
		var rows []string
		for i := range 2100 { // three periods a scope, so that a page ends within one
			rows = append(rows, fmt.Sprintf("('invoice', 't%04d', '%d', %d)", i/3, 2025+i%3, i+1))
		}
		db.MustExec(t, "INSERT INTO allot_gapless_counters (name, scope, period_key, last_number) VALUES ('other', 'u', '2025', 1), "+strings.Join(rows, ", "))
		var n int64
		for c, err := range s.invoices.List(t.Context()) {
			if n++; err != nil || c.Last != n {
				t.Fatalf("counter %d is %v: %v", n, c, err)
			}
		}
		if n != 2100 {
			t.Errorf("listed %d counters", n)
		}
	})
}
