package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allottest"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// status waits for a status that the database has answered in time.
func (s *server) status(query string, headers ...string) (got status) {
	s.t.Helper()
	expect.Eventually(s.t, "a status without an outage", func() bool {
		got = decode[status](s.do("GET /v1/status?"+query, headers...).is(200))
		return got.Outage == ""
	})
	return got
}

func namesIn(page status) (names []string) {
	for _, tag := range page.Tags {
		names = append(names, tag.Tag)
	}
	return names
}

// sampleNow stops the sampler, and takes a sample as if a second had passed.
func (s *server) sampleNow() {
	s.dashboard.close()
	s.dashboard.takeSample(s.dashboard.sample.Load().at.Add(time.Second))
}

func TestEveryPagingOfTheStatusGivesTheSameOrder(t *testing.T) {
	t.Parallel()
	s := newServer(t, Config{})
	s.dashboard.close()
	s.create(
		allocator.Tag{Name: "Busy"}, allocator.Tag{Name: "b1"}, allocator.Tag{Name: "b2"}, allocator.Tag{Name: "b3"},
		allocator.Tag{Name: "full", Limit: 1000}, allocator.Tag{Name: "half", Limit: 1000}, allocator.Tag{Name: "used-up", Limit: 1000},
	)
	for tag, past := range map[string]int64{"full": 900, "half": 500, "used-up": 1000} {
		expect.NoError(t, s.alloc.AdvanceTag(t.Context(), tag, past))
	}
	s.do("GET /v1/ids/Busy?count=70").is(200)
	s.do("GET /v1/ids/order?count=120&mode=ordered").is(200)
	s.sampleNow()

	// With 3 tags a read, the server treats these 8 as it would a million.
	for _, s.dashboard.tagsPerRead = range []int{maxTagsRead, 3} {
		for query, want := range map[string]string{
			"":            "used-up full Busy order b1 b2 b3 half",
			"sort=name":   "b1 b2 b3 Busy full half order used-up",
			"sort=rate":   "order Busy b1 b2 b3 full half used-up",
			"sort=runway": "Busy b1 b2 b3 full half order used-up",
			"sort=limit":  "used-up full half b1 b2 b3 Busy order",
			"q=B":         "Busy b1 b2 b3",
			"q=bUS":       "Busy",
			"q=usy":       "",
			"q=%25":       "",
		} {
			var byCursor, byOffset []string
			for next := new(nextPage); next != nil; {
				page := s.status(fmt.Sprintf("%s&limit=3&offset=%d&after=%s", query, next.Offset, url.QueryEscape(next.After)))
				byCursor = append(byCursor, namesIn(page)...)
				byOffset = append(byOffset, namesIn(s.status(fmt.Sprintf("%s&limit=3&offset=%d", query, next.Offset)))...)
				expect.Equal(t, "the counts", [3]int64{page.TagCount, page.Errors, page.Warnings}, [3]int64{8, 1, 1})
				if matches := int64(len(strings.Fields(want))); page.Matched != matches && (!page.MatchedMore || page.Matched >= matches) {
					t.Errorf("%q matched %d tags, want %d", query, page.Matched, matches)
				}
				next = page.Next
			}
			what := fmt.Sprintf("%q with %d tags a read", query, s.dashboard.tagsPerRead)
			expect.Equal(t, what+", by cursor", strings.Join(byCursor, " "), want)
			expect.Equal(t, what+", by offset", strings.Join(byOffset, " "), want)
		}
		expect.Equal(t, "tags past the end", len(s.status("offset=9").Tags), 0)
	}
	expect.Equal(t, "the headline rate", s.status("").Traffic.Rate, 190)
	expect.Value(s.alloc.Next(t.Context(), "b1"))
	expect.NoError(t, s.alloc.RetireTag(t.Context(), "b1"))
	expect.Equal(t, "the tag with the shortest runway", s.status("").ShortestRunway.Tag, "Busy")
	s.do("GET /v1/status?limit=201").is(400)
	s.do("GET /v1/status?after=order").is(400, "previous page")
}

func TestAJumpIsListedUnderItsFailoverWhicheverProcessMadeIt(t *testing.T) {
	t.Parallel()
	s := newServer(t, Config{})
	s.create(allocator.Tag{Name: "idle"})
	s.db.PretendFailover(t)
	other := expect.Value(allocator.Open(t.Context(), s.db.Driver, s.db.DSN, allocator.Config{Logger: s.logger()}))
	first := expect.Value(other.Next(t.Context(), "order"))
	expect.NoError(t, other.Close())
	for _, s.dashboard.tagsPerRead = range []int{maxTagsRead, 1} {
		var failovers []failoverStatus
		expect.Eventually(t, "the failover", func() bool { failovers = s.status("").Failovers.Items; return len(failovers) == 1 })
		if f := failovers[0]; f.JumpCount != 1 || !slices.Equal(f.Jumps, []jump{{"order", first - 1}}) {
			t.Errorf("got %+v, want a jump of order to %d", f, first-1)
		}
	}
}

func TestAFailedRequestWithoutABufferIsAFindingUntilOneSucceeds(t *testing.T) {
	t.Parallel()
	var failure error
	redis := flakyGenerator{new(allottest.Generator), &failure}
	s := newServer(t, Config{Redis: func(string) allot.Generator { return redis }})
	s.create(allocator.Tag{Name: "a"})
	s.do("GET /v1/ids/typo").is(404) // which must leave no row
	for _, step := range []struct {
		failure error
		status  int
		want    string
	}{{nil, 200, "ok"}, {allot.ErrUnavailable, 503, "error"}, {nil, 200, "ok"}} {
		failure = step.failure
		s.do("GET /v1/ids/order?mode=redis").is(step.status)
		page := s.status("")
		expect.Equal(t, "the tags", strings.Join(namesIn(page), " "), "order a")
		expect.Equal(t, "the severity", string(page.Tags[0].Severity), step.want)
	}
}

// A flakyGenerator fails while *failure is set.
type flakyGenerator struct {
	allot.Generator
	failure *error
}

func (g flakyGenerator) Fill(ctx context.Context, ids []int64) error {
	return cmp.Or(*g.failure, g.Generator.Fill(ctx, ids))
}

func TestALimitedTokenLearnsNothingOfOtherTagsOrOfTheDatabase(t *testing.T) {
	t.Parallel()
	db := testdb.New(t, testdb.Postgres)
	network := testdb.Proxy(t, db.Addr)
	s := openOn(t, db.Via(t, network.Addr), 0).with(Config{Tokens: []Token{
		{Secret: secretOf("all"), Scopes: Read}, {Secret: secretOf("order"), Scopes: Read, Tags: []string{"order"}},
	}})
	all, limited := bearer("all"), bearer("order")
	s.create(allocator.Tag{Name: "secret", Limit: 1})
	expect.NoError(t, s.alloc.Fill(t.Context(), "order", make([]int64, 5)))
	expect.Value(s.alloc.Next(t.Context(), "secret"))
	s.logger().Warn("allot: trouble", "tag", "secret")
	s.logger().Warn("allot: trouble", "tag", "order", "error", network.Addr)
	s.sampleNow()
	expect.Equal(t, "tags for the other token", s.status("", all).TagCount, 2)
	s.status("", limited)

	for _, outage := range []bool{false, true} {
		if outage {
			network.Cut()
		}
		reply := s.do("GET /v1/status", limited).is(200, `"tag_count":1,`, `"errors":0`, `"issued":5,`, `"max_id"`)
		if body := reply.Body.String(); strings.Contains(body, "secret") || strings.Contains(body, network.Addr) {
			t.Errorf("got %s", body)
		}
		if outage {
			reply.is(200, `"code":"unreachable"`)
		}
	}
	network.Heal()
}
