package allocator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

// pagedNames follows the pages of a query to their end.
func pagedNames(t *testing.T, a *allocator.Allocator, q allocator.TagQuery) string {
	t.Helper()
	var names []string
	for {
		tags, next, err := a.TagPage(t.Context(), q)
		expect.NoError(t, err)
		if len(tags) > q.Limit || (next != "" && len(tags) < q.Limit) || (len(names) > 0 && len(tags) == 0) {
			t.Fatalf("%+v gave %d tags, and next %q", q, len(tags), next)
		}
		for _, tag := range tags {
			names = append(names, tag.Name)
		}
		if q.After = next; next == "" {
			return strings.Join(names, "|")
		}
	}
}

func TestTagsArePagedInOneOrderWhateverTheCollation(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		collation := map[testdb.Kind]string{
			testdb.MySQL: "COLLATE utf8mb4_general_ci", testdb.MariaDB: "COLLATE utf8mb4_general_ci", testdb.SQLite: "COLLATE NOCASE",
		}[db.Kind]
		db.MustExec(t, "CREATE TABLE id_generator (biz_tag VARCHAR(64) "+collation+" PRIMARY KEY, max_id BIGINT NOT NULL, step INT NOT NULL, updated_at TIMESTAMP NULL)")
		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		const all = "10|9|a|a b|a!|A%c|a-b|a_c|abc|B|zé|éa|订单|😀"
		for _, name := range slices.Backward(strings.Split(all, "|")) {
			db.MustExec(t, "INSERT INTO id_generator (biz_tag, max_id, step) VALUES (?, 0, 10)", name)
		}
		a := open(t, db)
		for prefix, want := range map[string]string{
			"": all, "A": "a|a b|a!|A%c|a-b|a_c|abc", "a ": "a b", "a%": "A%c", "a_": "a_c", "a!": "a!", "b": "B", "é": "éa", "订": "订单", "e": "", "'": "",
		} {
			for _, limit := range []int{1, 7} {
				expect.Equal(t, fmt.Sprintf("prefix %q in pages of %d", prefix, limit), pagedNames(t, a, allocator.TagQuery{Prefix: prefix, Limit: limit}), want)
			}
		}
		expect.Equal(t, "after a name that is no tag", pagedNames(t, a, allocator.TagQuery{After: "Y", Limit: 9}), "zé|éa|订单|😀")
		expect.Equal(t, "after a name before the prefix", pagedNames(t, a, allocator.TagQuery{Prefix: "b", After: "9", Limit: 9}), "B")
		expect.Equal(t, "after a name past the prefix", pagedNames(t, a, allocator.TagQuery{Prefix: "a", After: "b", Limit: 9}), "")

		for _, bad := range []allocator.TagQuery{{Limit: -1}, {Prefix: "a\x00"}, {After: "\xff"}, {Prefix: strings.Repeat("a", 5000)}} {
			_, _, err := a.TagPage(t.Context(), bad)
			expect.Error(t, err, allot.ErrInvalid)
		}
	})
}

func TestAllTagsStreamsPastOnePageAndLeavesTheConnectionFree(t *testing.T) {
	db := testdb.New(t, testdb.SQLite) // it has one connection
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	want := insertTags(t, db, 1001)
	slices.Sort(want)
	a := open(t, db)
	var got []string
	for tag, err := range a.AllTags(t.Context(), "tag-") {
		expect.NoError(t, err)
		if got = append(got, tag.Name); len(got) == 1 {
			next(t, a, tag.Name)
		}
	}
	expect.Equal(t, "every tag once, in order", slices.Equal(got, want), true)

	expect.NoError(t, a.Close())
	_, err := a.Tags(t.Context())
	expect.Error(t, err, allot.ErrClosed)
}

func TestAConditionalChangeIsRefusedOnceTheTagHasChanged(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a, ctx := open(t, db), t.Context()
		expect.NoError(t, a.CreateTag(ctx, allocator.Tag{Name: "order", Start: 500}))
		read := expect.Value(a.Tag(ctx, "order"))
		expect.Equal(t, "start", read.Start, 500)
		next(t, a, "order") // a reservation is no change
		expect.NoError(t, a.SetTag(ctx, "order", allocator.TagChange{Step: new(int64(7)), If: &read}))

		retire := allocator.TagChange{Step: new(int64(8)), Retired: new(true), If: &read}
		expect.Error(t, a.SetTag(ctx, "order", retire), allocator.ErrTagChanged)
		read = expect.Value(a.Tag(ctx, "order"))
		expect.Equal(t, "step after the refusal", read.Step, 7)
		expect.NoError(t, a.SetTag(ctx, "order", retire))
		expect.Error(t, nextErr(t, a, "order"), allot.ErrExhausted, "retired")
	}, testdb.SQLite)
}
