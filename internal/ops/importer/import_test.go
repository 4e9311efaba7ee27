package importer_test

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/ops/importer"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestMain(m *testing.M) { testdb.Main(m) }

const (
	leafTable   = "CREATE TABLE leaf_alloc (biz_tag VARCHAR(128), max_id BIGINT, step INT)"
	tinyidTable = "CREATE TABLE tiny_id_info (biz_type VARCHAR(63), max_id BIGINT, step INT, delta INT, remainder INT)"
)

type fixture struct {
	*testdb.DB
	t     *testing.T
	store *counter.Store
}

func each(t *testing.T, f func(*testing.T, fixture), kinds ...testdb.Kind) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		s, err := counter.Open(t.Context(), db.DB, counter.Config{Conns: 1, Timeout: time.Minute, Logger: slog.New(slog.DiscardHandler)})
		expect.NoError(t, err)
		t.Cleanup(s.Close)
		f(t, fixture{db, t, s})
	}, kinds...)
}

func (f fixture) prepare(req importer.Request) *importer.Plan {
	f.t.Helper()
	p, err := importer.Prepare(f.t.Context(), f.store.Runner, req)
	expect.NoError(f.t, err)
	return p
}

// run imports, and checks each tag's outcome against "action fence" or "refuse: reason".
func (f fixture) run(req importer.Request, want map[string]string) {
	f.t.Helper()
	p := f.prepare(req)
	expect.NoError(f.t, p.Apply(f.t.Context(), f.store))
	if len(p.Outcomes) != len(want) {
		f.t.Errorf("got %d outcomes; want %d", len(p.Outcomes), len(want))
	}
	for _, o := range p.Outcomes {
		reason, refusal := strings.CutPrefix(want[o.Tag], "refuse: ")
		matches := fmt.Sprint(o.Action, " ", o.Fence) == want[o.Tag]
		if refusal {
			matches = o.Action == importer.Refuse && strings.Contains(o.Reason, reason)
		}
		if !matches {
			f.t.Errorf("tag %q: got %s %d (%s); want %s", o.Tag, o.Action, o.Fence, o.Reason, want[o.Tag])
		}
	}
}

func (f fixture) reserve(tag string) allot.Segment {
	f.t.Helper()
	seg, err := f.store.Reserve(f.t.Context(), tag, counter.Request{})
	expect.NoError(f.t, err)
	return seg
}

func TestAStoppedSystemIsContinuedWithNoGapAndNoRepeat(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		// Each has reserved up to 2000.
		f.MustExec(t, leafTable)
		f.MustExec(t, "INSERT INTO leaf_alloc VALUES ('a', 2001, 500)")
		f.MustExec(t, tinyidTable)
		f.MustExec(t, "INSERT INTO tiny_id_info VALUES ('b', 2000, 500, 1, 0)")
		f.MustExec(t, "CREATE TABLE cosid (name VARCHAR(100), last_max_id BIGINT)")
		f.MustExec(t, "INSERT INTO cosid VALUES ('shop.c', 2000), ('shopping.c', 9)")
		stopped := new(int64(0))
		f.run(importer.Request{System: importer.Leaf, Ahead: stopped}, map[string]string{"a": "create 2000"})
		f.run(importer.Request{System: importer.TinyID, Ahead: stopped}, map[string]string{"b": "create 2000"})
		f.run(importer.Request{System: importer.CosID, Ahead: stopped, Namespace: "shop"}, map[string]string{"c": "create 2000"})
		for tag, step := range map[string]int64{"a": 500, "b": 500, "c": 1000} {
			if seg := f.reserve(tag); seg.First != 2001 || seg.Step != step {
				t.Errorf("tag %s starts with %+v", tag, seg)
			}
		}
		f.run(importer.Request{System: importer.CosID, Namespace: "shopping"}, map[string]string{"c": "refuse: another counter"})
	})
}

func TestLeafCanGoOnAtItsLargestStepBesideAllot(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.MustExec(t, leafTable)
		f.MustExec(t, "INSERT INTO leaf_alloc VALUES ('order', 5001, 10)")
		leaf := importer.Request{System: importer.Leaf}
		f.prepare(leaf)
		if n := f.Int(t, "SELECT COUNT(*) FROM id_generator"); n != 0 {
			t.Fatalf("a dry run made %d tags", n)
		}
		f.run(leaf, map[string]string{"order": "create 1000005000"})
		first := f.reserve("order").First

		f.MustExec(t, "UPDATE leaf_alloc SET max_id = max_id + 1000 * 1000000")
		if last := f.Int(t, "SELECT max_id - 1 FROM leaf_alloc"); last >= first {
			t.Errorf("Leaf reached %d, and Allot began at %d", last, first)
		}
		f.run(leaf, map[string]string{"order": "keep 1000005000"})

		f.MustExec(t, "UPDATE leaf_alloc SET max_id = max_id + 100")
		f.run(leaf, map[string]string{"order": "refuse: IDs from 1000005001 to 1000005010 may have been issued twice"})
		leaf.Ahead = new(int64(0))
		f.run(leaf, map[string]string{"order": "advance 1000005100"})
	})
}

func TestEachCounterIsCarriedOverOrRefusedWithItsReason(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		for tag, at := range map[string]int64{"ahead": 7e9, "behind": 5, "Taken": 0, "busy": 9000, "small": 0} {
			_, err := f.store.Create(t.Context(), counter.NewTag{Name: tag, MaxID: at, Settings: counter.Settings{Step: 77}})
			expect.NoError(t, err)
		}
		f.reserve("busy")
		expect.NoError(t, f.store.Set(t.Context(), "small", func(s *counter.Settings) { s.Limit = 999_999 }))
		const hostile = `'); DROP TABLE id_generator; -- ? $1`
		long := strings.Repeat("x", 65)
		f.MustExec(t, leafTable)
		for _, row := range [][]any{
			{"ahead", 1, 10}, {"behind", 1, 10}, {"taken", 1, 10}, {"busy", 1, 10}, {"small", 1, 10}, {hostile, 1, 10}, {long, 1, 10}, {"twin", 1, 10}, {"TWIN", 1, 10},
			{"padded ", 1, 10}, {"negative", -5, 10}, {"null", nil, 10}, {"backwards", 1, -10}, {"full", math.MaxInt64 - 5, 10}, {"int", 1_500_000_001, 10}, {"large", int64(5e10 + 1), 10},
		} {
			f.MustExec(t, "INSERT INTO leaf_alloc VALUES (?, ?, ?)", row...)
		}
		f.run(importer.Request{System: importer.Leaf}, map[string]string{
			"ahead": "keep 7000000000", "behind": "advance 1000000000", hostile: "create 1000000000", "large": "create 100000000000",
			"taken": "refuse: only by case", "twin": "refuse: only by case", "TWIN": "refuse: only by case", long: "refuse: longer than 64", "padded ": "refuse: a space",
			"busy": "refuse: would issue again", "small": "refuse: under the limit", "full": "refuse: under the limit", "int": "refuse: passes 2147483647",
			"negative": "refuse: not a number", "null": "refuse: not a number", "backwards": "refuse: its step",
		})
		for tag, first := range map[string]int64{"ahead": 7e9 + 1, "behind": 1e9 + 1, "busy": 9078, "small": 1} {
			if seg := f.reserve(tag); seg.First != first || seg.Step != 77 {
				t.Errorf("tag %s goes on with %+v; want %d", tag, seg, first)
			}
		}
		f.run(importer.Request{System: importer.Leaf, Tags: []string{"int"}, Ahead: new(int64(5000))}, map[string]string{"int": "refuse: one reservation"})
		f.run(importer.Request{System: importer.Leaf, Tags: []string{"int"}, Limit: new(int64(0))}, map[string]string{"int": "create 3000000000"})
		f.MustExec(t, "DELETE FROM id_generator WHERE biz_tag = 'int'")
		f.run(importer.Request{System: importer.Leaf, Tags: []string{"int"}}, map[string]string{"int": "refuse: its row is gone"})
		f.MustExec(t, "INSERT INTO id_generator (biz_tag, max_id) VALUES ('int', 0)")
		f.run(importer.Request{System: importer.Leaf, Tags: []string{"int"}}, map[string]string{"int": "refuse: below its fence"})
	})
}

func TestATagThatIsUsedBetweenThePlanAndItsApplicationIsDecidedAgain(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.MustExec(t, leafTable)
		f.MustExec(t, "INSERT INTO leaf_alloc VALUES ('order', 1, 10)")
		p := f.prepare(importer.Request{System: importer.Leaf})
		_, err := f.store.Create(t.Context(), counter.NewTag{Name: "order", Settings: counter.Settings{Step: 10}})
		expect.NoError(t, err)
		f.reserve("order")
		expect.NoError(t, p.Apply(t.Context(), f.store))
		if o := p.Outcomes[0]; o.Action != importer.Refuse {
			t.Errorf("got %+v", o)
		}
	}, testdb.MariaDB, testdb.Postgres)
}

func TestTinyidNeedsEveryDatabaseThatSharesACounter(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		var sources []importer.Source
		for remainder, kind := range []testdb.Kind{testdb.MySQL, testdb.MariaDB} {
			db := testdb.New(t, kind)
			db.MustExec(t, tinyidTable)
			db.MustExec(t, "INSERT INTO tiny_id_info VALUES ('order', ?, 100, 2, ?), ('broken', 1, 100, 2, 2)", 300+400*remainder, remainder)
			r, err := sqltx.New(t.Context(), db.DB, 1, time.Minute)
			expect.NoError(t, err)
			defer r.Close()
			sources = append(sources, importer.Source{Runner: r, Name: string(kind)})
		}
		const broken = "refuse: does not fit its remainder"
		f.run(importer.Request{System: importer.TinyID, Sources: []importer.Source{sources[0], sources[0]}}, map[string]string{"order": "refuse: --from once for each", "broken": broken})
		f.run(importer.Request{System: importer.TinyID, Sources: sources}, map[string]string{"order": "create 100700", "broken": broken})

		records, err := importer.Records(t.Context(), f.store.Runner)
		expect.NoError(t, err)
		if w := importer.CheckSources(t.Context(), records, sources[:1]); w[0].Err == nil {
			t.Error("one database was taken for both")
		}
		if w := importer.CheckSources(t.Context(), records, sources); w[0].Err != nil || w[0].Counters[0].Current != 700 {
			t.Errorf("got %+v", w)
		}
	}, testdb.Postgres)
}

func TestCosIdsDatedAndOversizedCountersAreRefused(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.MustExec(t, "CREATE TABLE `Old IDs` (name VARCHAR(100) PRIMARY KEY, last_max_id BIGINT UNSIGNED NOT NULL)")
		f.MustExec(t, "INSERT INTO `Old IDs` VALUES ('shop.order', 200), ('shop.bill@2027', 5), ('shop.huge', 18000000000000000000)")
		f.run(importer.Request{System: importer.CosID, Table: "old ids"}, map[string]string{
			"shop.order": "create 1000000200", "shop.bill@2027": "refuse: restarts by date", "shop.huge": "refuse: not a number",
		})
	}, testdb.MySQL)
}

func TestMoreTagsThanOneBatchAreImportedAndForgotten(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		const tags = 2*counter.BatchSize + 1
		f.MustExec(t, leafTable)
		want, values := map[string]string{}, []string(nil)
		for i := range tags {
			want[fmt.Sprint("t", i)] = fmt.Sprint("create ", 1_000_000_000+i)
			values = append(values, fmt.Sprintf("('t%d', %d, 10)", i, i+1))
		}
		f.MustExec(t, "INSERT INTO leaf_alloc VALUES "+strings.Join(values, ","))
		f.run(importer.Request{System: importer.Leaf}, want)
		forgotten, err := importer.Forget(t.Context(), f.store.Runner, importer.Leaf, nil)
		expect.NoError(t, err)
		if len(forgotten) != tags || f.Int(t, "SELECT COUNT(*) FROM allot_imports") != 0 || f.Int(t, "SELECT COUNT(DISTINCT max_id) FROM id_generator") != tags {
			t.Errorf("forgot %d of %d tags, or lost counters", len(forgotten), tags)
		}
	})
}

func TestPaddingIsTrimmedOnlyWhereTheColumnAddsIt(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.MustExec(t, "CREATE TABLE leaf_alloc (biz_tag CHAR(128), max_id BIGINT, step INT)")
		f.MustExec(t, "INSERT INTO leaf_alloc VALUES ('order   ', 11, 5)")
		f.MustExec(t, tinyidTable)
		f.MustExec(t, "INSERT INTO tiny_id_info VALUES ('user ', 10, 5, 1, 0)")
		stopped := new(int64(0))
		f.run(importer.Request{System: importer.Leaf, Ahead: stopped, Tags: []string{"order"}}, map[string]string{"order": "create 10"})
		f.run(importer.Request{System: importer.TinyID, Ahead: stopped}, map[string]string{"user ": "refuse: a space at one end"})
	})
}

func TestTwoNamesThatLookAlikeAreRefused(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		const composed, decomposed = "caf\u00e9", "cafe\u0301"
		f.MustExec(t, leafTable)
		f.MustExec(t, "INSERT INTO leaf_alloc VALUES (?, 1, 5), (?, 1, 5)", composed, decomposed)
		f.run(importer.Request{System: importer.Leaf}, map[string]string{composed: "refuse: looks like", decomposed: "refuse: looks like"})
	}, testdb.SQLite)
}

func TestColumnsWithOtherNames(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.MustExec(t, "CREATE TABLE ids (kind VARCHAR(20), "+f.store.Dialect.Quote("Last ID")+" BIGINT, step INT)")
		f.MustExec(t, "INSERT INTO ids VALUES ('order', 70, 7)")
		req := importer.Request{System: importer.TinyID, Table: "ids"}
		for columns, want := range map[string]string{
			"biz_type=kind,max_id=last id":     "or give --column delta= if there is none",
			"biz_type=kind,max_id=step":        "two meanings",
			"biz_type=kind,biz_type=other":     "twice",
			"max_id=":                          "cannot do without it",
			"biz_tag=kind":                     "USUAL is one of biz_type,",
			"kind":                             "USUAL=YOURS",
			"step=" + strings.Repeat("x", 300): "at most 300",
		} {
			req.Columns = strings.Split(columns, ",")
			if _, err := importer.Prepare(t.Context(), f.store.Runner, req); !errors.Is(err, allot.ErrInvalid) || !strings.Contains(err.Error(), want) {
				t.Errorf("%.40s: got %v; want %q", columns, err, want)
			}
		}
		req.Columns = []string{" BIZ_TYPE = Kind\r\n", "max_id=last id", "delta=", "remainder="}
		f.run(req, map[string]string{"order": "create 7070"})
		if seg := f.reserve("order"); seg.First != 7071 || seg.Step != 7 {
			t.Errorf("the tag starts with %+v", seg)
		}
	})
}

func TestAFailoverDoesNotStartANewTagPastAnINTUnasked(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.MustExec(t, leafTable)
		f.MustExec(t, "INSERT INTO leaf_alloc VALUES ('order', 501, 10)")
		f.PretendFailover(t)
		req := importer.Request{System: importer.Leaf, Ahead: new(int64(0))}
		f.run(req, map[string]string{"order": "refuse: give the --limit"})
		req.Limit = new(int64(math.MaxInt16))
		f.run(req, map[string]string{"order": "refuse: --never-used"})
		req.Limit = new(int64(math.MaxInt32))
		f.run(req, map[string]string{"order": "create 500"})
		if seg := f.reserve("order"); seg.First < 1e6 || seg.First > 1e8 {
			t.Errorf("the tag starts at %d", seg.First)
		}
	}, testdb.MariaDB, testdb.Postgres)
}

func TestATableThatAllotUsesIsRefusedHoweverItIsReached(t *testing.T) {
	t.Parallel()
	db := testdb.New(t, testdb.Postgres)
	const handMade = " (biz_tag VARCHAR(64) PRIMARY KEY, max_id BIGINT NOT NULL, step INT NOT NULL)"
	db.MustExec(t, "CREATE TABLE id_generator"+handMade)
	db.MustExec(t, "INSERT INTO id_generator VALUES ('order', 501, 10)")
	r := expect.Value(sqltx.New(t.Context(), db.DB, 1, time.Minute))
	defer r.Close()
	prepare := func(table string, sources ...importer.Source) error {
		_, err := importer.Prepare(t.Context(), r, importer.Request{System: importer.Leaf, Table: table, Sources: sources})
		return err
	}
	// The migrations are about to take this table over.
	expect.Error(t, prepare("id_generator"), allot.ErrUnsafe, "Allot's own table")

	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	expect.Error(t, prepare("public.ID_GENERATOR"), allot.ErrUnsafe, "Allot's own table")
	expect.Error(t, prepare("id_generator", importer.Source{Runner: r, Name: "the same database by another address"}), allot.ErrUnsafe, "Allot's own table")

	// A table of that name in another schema is the application's.
	db.MustExec(t, "CREATE SCHEMA legacy; CREATE TABLE legacy.id_generator"+handMade)
	db.MustExec(t, "INSERT INTO legacy.id_generator VALUES ('invoice', 501, 10)")
	expect.NoError(t, prepare("legacy.id_generator"))
}

func TestASecondDatabaseWithTheSameCounterIsWatchedOrRefused(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		source := func(name string, at int64) importer.Source {
			db := testdb.New(t, testdb.SQLite)
			db.MustExec(t, leafTable)
			db.MustExec(t, "INSERT INTO leaf_alloc VALUES ('order', ?, 10)", at+1)
			r := expect.Value(sqltx.New(t.Context(), db.DB, 1, time.Minute))
			t.Cleanup(r.Close)
			return importer.Source{Runner: r, Name: name}
		}
		from := func(sources ...importer.Source) importer.Request {
			return importer.Request{System: importer.Leaf, Sources: sources}
		}
		east, west := source("east", 0), source("west", 900_000_000)
		f.run(from(east), map[string]string{"order": "create 1000000000"})
		f.run(from(west), map[string]string{"order": "refuse: imported from table leaf_alloc in east"})
		f.run(from(west, east), map[string]string{"order": "keep 1000000000"})

		watches := importer.CheckSources(t.Context(), expect.Value(importer.Records(t.Context(), f.store.Runner)), []importer.Source{east, west})
		expect.NoError(t, watches[0].Err)
		expect.Equal(t, "the counter that doctor sees", watches[0].Counters[0].Current, 900_000_000)
	}, testdb.MariaDB)
}

func TestAnImportGivesATagsProcessesTimeToDropTheOldSystemsIDs(t *testing.T) {
	t.Parallel()
	// Leaf has reserved up to 5000. The tag's first segment ends below that, or above it.
	for action, step := range map[string]int64{importer.Advance: 10, importer.Keep: 10_000} {
		t.Run(action, func(t *testing.T) {
			each(t, func(t *testing.T, f fixture) {
				f.MustExec(t, leafTable)
				f.MustExec(t, "INSERT INTO leaf_alloc VALUES ('order', 5001, 10)")
				p := f.prepare(importer.Request{System: importer.Leaf, Ahead: new(int64(0))})
				expect.Value(f.store.Create(t.Context(), counter.NewTag{Name: "order", Settings: counter.Settings{Step: step}}))
				f.reserve("order")
				start := time.Now()
				expect.NoError(t, p.Apply(t.Context(), f.store))
				if took := time.Since(start); p.Outcomes[0].Action != action || took < counter.WatchInterval {
					t.Errorf("got %+v after %v", p.Outcomes[0], took)
				}
			}, testdb.MariaDB)
		})
	}
}

func TestARegionsHighIDsAreNotTakenForAFailover(t *testing.T) {
	each(t, func(t *testing.T, f fixture) {
		f.MustExec(t, leafTable)
		f.MustExec(t, "INSERT INTO leaf_alloc VALUES ('order', 1, 10)")
		a := expect.Value(allocator.New(t.Context(), f.DB.DB, allocator.Config{}))
		defer a.Close()
		expect.NoError(t, a.SetRegion(t.Context(), allocator.Region{Number: 1, FirstWorker: 32, LastWorker: 63}))
		f.run(importer.Request{System: importer.Leaf, Limit: new(int64(math.MaxInt32))}, map[string]string{"order": "refuse: region 1"})
		f.run(importer.Request{System: importer.Leaf}, map[string]string{"order": "create 1000000000"})
		expect.Equal(t, "the first ID", f.reserve("order").First, 1<<48+1)
	}, testdb.MariaDB)
}
