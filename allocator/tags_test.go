package allocator_test

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestTagsMatchExactlyOnEveryDatabase(t *testing.T) {
	t.Parallel()
	for name, table := range map[string]string{
		"migrated":  "",
		"hand-made": "CREATE TABLE id_generator (biz_tag VARCHAR(64) PRIMARY KEY, max_id BIGINT NOT NULL, step INT NOT NULL DEFAULT 1000, updated_at TIMESTAMP NULL)",
	} {
		t.Run(name, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, db *testdb.DB) {
				if table != "" {
					db.MustExec(t, table)
				}
				expect.NoError(t, migrations.Up(t.Context(), db.DB))
				a := open(t, db)
				expect.NoError(t, a.CreateTag(t.Context(), allocator.Tag{Name: "a"}))
				for _, near := range []string{"A", "á", "a ", " a\n"} {
					expect.Error(t, nextErr(t, a, near), allot.ErrUnknownTag, `did you mean "a"`)
					expect.Error(t, a.AdvanceTag(t.Context(), near, 5), allot.ErrUnknownTag)
				}
				expect.Equal(t, "first ID", next(t, a, "a"), 1)
				expect.Error(t, a.EnsureTag(t.Context(), allocator.Tag{Name: "A"}), allot.ErrTagExists, "only by case")
				expect.NoError(t, a.CreateTag(t.Context(), allocator.Tag{Name: "été"}))
				expect.Error(t, a.CreateTag(t.Context(), allocator.Tag{Name: "ÉTÉ"}), allot.ErrTagExists)
				if _, err := db.Exec("INSERT INTO id_generator (biz_tag, max_id) VALUES ('A', 0)"); err == nil {
					t.Fatal("a tag that differs only by case was inserted by hand")
				}
			})
		})
	}
}

func TestATagAddedByHandWorksAtTheFirstCall(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := open(t, db)
		orders := a.Sequence("order")
		_, err := orders.Next(t.Context())
		expect.Error(t, err, allot.ErrUnknownTag, "allot tag create")
		expect.Equal(t, "tags in use", len(a.Stats().Tags), 0)
		db.MustExec(t, "INSERT INTO id_generator (biz_tag, max_id, step) VALUES ('order', 0, 1000)")
		id, err := orders.Next(t.Context())
		expect.NoError(t, err)
		expect.Equal(t, "ID", id, 1)
	})
}

func TestBadTagsAndSettingsAreRefusedAndStoreNothing(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := open(t, db)
		for _, tag := range []allocator.Tag{
			{}, {Name: " a"}, {Name: "a\n"}, {Name: "a\x00"}, {Name: "\xff"}, {Name: "a\u200bb"}, {Name: strings.Repeat("x", 65)},
			{Name: "a", Step: -1}, {Name: "a", Step: 1 << 31}, {Name: "a", Step: 10, MaxStep: 5}, {Name: "a", Start: -1},
			{Name: "a", Start: 11, Limit: 10}, {Name: "a", Limit: -1}, {Name: "a", MaxRate: -1},
		} {
			expect.Error(t, a.CreateTag(t.Context(), tag), allot.ErrInvalid)
		}
		expect.Error(t, nextErr(t, a, strings.Repeat("x", 1<<20)), allot.ErrUnknownTag, "longer than 64")
		expect.Error(t, a.SetTag(t.Context(), "t", allocator.TagChange{Step: new(int64(11))}), allot.ErrInvalid, "max step")
		expect.Error(t, a.AdvanceTag(t.Context(), "t", -1), allot.ErrInvalid)
		tags, err := a.Tags(t.Context())
		expect.NoError(t, err)
		expect.Equal(t, "tags", len(tags), 1)
		expect.Equal(t, "tag", tags[0], allocator.TagInfo{Name: "t", Start: 1, Step: 10, MaxStep: 10})
	})
}

func TestTagNamesStayText(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := open(t, db)
		for _, name := range []string{`'); DROP TABLE id_generator; --`, `a\`, "?", "$1", "%", strings.Repeat("单", 64), "🧾"} {
			expect.NoError(t, a.CreateTag(t.Context(), allocator.Tag{Name: name, Start: 500}))
			expect.Equal(t, name, next(t, a, name), 500)
		}
		for _, name := range []string{"x: Error 1047: y", "is locked", "no such table"} {
			err := nextErr(t, a, name)
			expect.Error(t, err, allot.ErrUnknownTag)
			expect.Equal(t, "taken for a server's error", errors.Is(err, allot.ErrUnavailable) || errors.Is(err, allot.ErrSchema), false)
		}
	})
}

func TestOfManyWhoCreateOneTagExactlyOneSucceeds(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		var created atomic.Int64
		var wg sync.WaitGroup
		for _, a := range many(8, func() *allocator.Allocator { return open(t, db) }) {
			wg.Go(func() {
				if err := a.CreateTag(t.Context(), allocator.Tag{Name: "new"}); err == nil {
					created.Add(1)
				} else if !errors.Is(err, allot.ErrTagExists) {
					t.Error(err)
				}
				if err := a.EnsureTag(t.Context(), allocator.Tag{Name: "other"}); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		expect.Equal(t, "creators", created.Load(), 1)
	})
}

func TestANameThatLooksLikeAnotherIsRefused(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := open(t, db)
		for _, pair := range [][2]string{{"caf\u00e9", "cafe\u0301"}, {"the\u0301", "th\u00e9"}, {"order", "ｏｒｄｅｒ"}, {"éTÉ", "Été"}, {"\u2764", "\u2764\ufe0f"}} {
			expect.NoError(t, a.CreateTag(t.Context(), allocator.Tag{Name: pair[0]}))
			expect.Error(t, a.EnsureTag(t.Context(), allocator.Tag{Name: pair[1]}), allot.ErrTagExists)
			expect.Error(t, nextErr(t, a, pair[1]), allot.ErrUnknownTag)
		}
		expect.Error(t, nextErr(t, a, "cafe\u0301"), allot.ErrUnknownTag, "encoded in the other way")
		for _, name := range []string{"t\u3164", "\u115ft", "t\u2800", "t\u034f"} {
			expect.Error(t, a.CreateTag(t.Context(), allocator.Tag{Name: name}), allot.ErrInvalid, "invisible")
		}
	})
}

func TestAnOlderWriterThatLocksOnAVersionColumnSeesEveryChange(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		db.MustExec(t, `CREATE TABLE id_generator (biz_tag VARCHAR(64) PRIMARY KEY, max_id BIGINT NOT NULL, step INT NOT NULL DEFAULT 10,
			version BIGINT NOT NULL DEFAULT 0, lock_version INT, updated_at TIMESTAMP NULL)`)
		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		tags, a := insertTags(t, db, 20), open(t, db)
		reserve := func() error { _, err := a.Reserve(t.Context(), tags[0], 0); return err }
		for _, change := range []func() error{
			func() error { return a.Warm(t.Context(), tags...) }, reserve, reserve,
			func() error { return a.AdvanceTag(t.Context(), tags[0], 5000) },
		} {
			const versions = "SELECT version + COALESCE(lock_version, 0) FROM id_generator WHERE biz_tag = ?"
			before := db.Int(t, versions, tags[0])
			expect.NoError(t, change())
			expect.Equal(t, "both columns rose", db.Int(t, versions, tags[0]) >= before+2, true)
		}
	})
}
