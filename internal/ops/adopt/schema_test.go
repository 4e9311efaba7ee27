package adopt_test

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/ops/adopt"
	"github.com/allot/allot/internal/ops/catalog"
	"github.com/allot/allot/internal/testdb"
)

func TestOneBadTableStopsAStepBeforeItChangesAny(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.create("orders")
		f.create("items")
		f.MustExec(t, "CREATE TABLE plain (id BIGINT PRIMARY KEY)")
		items := adopt.Request{Table: "items"}
		for want, requests := range map[string][]adopt.Request{
			"2 of 3 cannot":      {orders, {Table: "plain"}, {Table: "missing"}},
			"bound to the fence": {orders, {Table: "items", Tag: "ORDERS"}},
			"named twice":        {orders, {Table: "ORDERS", Tag: "order"}},
		} {
			if _, err := f.mover().Begin(t.Context(), requests...); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v; want %q", err, want)
			}
		}
		if n := f.Int(t, "SELECT (SELECT COUNT(*) FROM id_generator) + (SELECT COUNT(*) FROM allot_adoptions)"); n != 0 {
			t.Errorf("the refusals left %d rows", n)
		}

		if all, err := f.mover().Begin(t.Context(), orders, items, orders); err != nil || len(all) != 2 {
			t.Fatalf("two tables, one named twice, give %+v (%v)", all, err)
		}
		f.deployOld("items", new(atomic.Int64))
		_, err := f.mover().Finish(t.Context(), 10*time.Second, orders, items)
		expect.Error(t, err, allot.ErrUnsafe, "items: its own counter just went")
		if s := f.status("orders"); s.Stage != adopt.Begun {
			t.Errorf("the quiet table is %s", s.Stage)
		}
	}, oneOfEachFamily...)
}

func TestCandidatesLeaveOutToolsPartitionsAndTablesWithNoCounter(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		for _, table := range []string{"orders", "goose_db_version", "django_migrations", "immigrations"} {
			f.create(table)
		}
		f.MustExec(t, "CREATE TABLE plain (id BIGINT PRIMARY KEY)")
		f.MustExec(t, "CREATE VIEW recent AS SELECT * FROM orders")
		f.MustExec(t, f.pick("CREATE TABLE parted (id BIGINT AUTO_INCREMENT PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 2",
			"CREATE TABLE parted (id BIGSERIAL PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF parted DEFAULT"))
		names := func(tables []catalog.Table) (list []string) {
			for _, table := range tables {
				list = append(list, table.Name)
			}
			return list
		}
		tables, tools, err := adopt.Candidates(t.Context(), f.store.Runner)
		expect.NoError(t, err)
		if !slices.Equal(names(tables), []string{"immigrations", "orders", "parted"}) || !slices.Equal(names(tools), []string{"django_migrations", "goose_db_version"}) {
			t.Errorf("got tables %v and tools %v", tables, tools)
		}
		parted := adopt.Request{Table: "parted"}
		f.begin(parted)
		f.finish(parted)
		f.undo(parted)
	})
}

func TestDefaultsThatAStrictModeRejectsAreKept(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.asDBA("DELIMITER //\nSET sql_mode = 'ALLOW_INVALID_DATES' //\n" + `CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY,
			seen DATETIME NOT NULL DEFAULT '0000-00-00 00:00:00', paid TIMESTAMP NOT NULL DEFAULT '0000-00-00 00:00:00',
			born DATE DEFAULT '1970-00-00', due DATE DEFAULT '2020-02-31') //` + "\nDELIMITER ;\n")
		const defaults = "SELECT GROUP_CONCAT(column_default ORDER BY column_name) FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'orders'"
		before := f.Text(t, defaults)
		f.asDBA(f.plan(orders).BeginSQL)
		f.begin(orders)
		f.finish(orders)
		f.undo(orders)
		if after := f.Text(t, defaults); after != before || !strings.Contains(after, "0000-00-00") {
			t.Errorf("the defaults went from %s to %s", before, after)
		}
	}, testdb.MySQL, testdb.MariaDB)
}

func TestASequenceBehindItsTableIsReportedWithACure(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.create("orders")
		f.MustExec(t, "INSERT INTO orders (id) VALUES (4), (5)")
		const behind = "the sequence is at 3 but the table holds ID 5"
		if notes := f.plan(orders).Notes; !strings.Contains(notes[0], behind) {
			t.Errorf("the plan says %q", notes)
		}
		expect.NoError(t, beginStep(t, orders)(f.mover()))
		f.MustExec(t, "INSERT INTO orders (id) VALUES (?)", f.next("orders")) // above the fence, so it does not count
		s := f.status("orders")
		if !strings.Contains(s.Problem, behind) {
			t.Fatalf("status says %q", s.Problem)
		}
		f.MustExec(t, strings.TrimPrefix(s.Remedy, "run "))
		if id, s := f.Int(t, "INSERT INTO orders (n) VALUES (1) RETURNING id"), f.status("orders"); id != 6 || s.Problem != "" {
			t.Errorf("after the cure the sequence gives %d, and status says %q", id, s.Problem)
		}
	}, testdb.Postgres)
}
