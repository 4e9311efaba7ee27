package browser

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/httpapi"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/serial"
)

func TestRowsAndHeadlineFollowTheTrafficOfEveryScheme(t *testing.T) {
	t.Parallel()
	s := newSite(t, allocator.Tag{Name: "a"}, allocator.Tag{Name: "b"}, allocator.Tag{Name: "c"})
	expect.Value(serial.New(t.Context(), s.alloc, serial.Config{Tag: "invoice", Format: "INV-{n:6}"}))
	b := s.serve(httpapi.Config{Snowflake: s.leaseWorker("ids-1")})
	b.shows(row("c"), "not in use")
	b.sortBy("rate")

	stop := repeat(t, func(ctx context.Context) error { // 70 and 120 IDs a second
		return errors.Join(s.alloc.Fill(ctx, "a", make([]int64, 7)), s.alloc.Fill(ctx, "b", make([]int64, 12)))
	})
	b.lists("b", "a", "c")
	evaluate[bool](b, fmt.Sprintf("one(%q).focus(), true", row("a", ".name")))
	stop()
	repeat(t, func(ctx context.Context) error { return s.alloc.Fill(ctx, "a", make([]int64, 5)) })
	b.lists("a", "b", "c")
	b.await(`visibleText(%q) === "0/s" && visibleText("#rate") !== "0"`, row("b", ".rate .value"))
	expect.Equal(t, "the headline is the one busy row", evaluate[bool](b, fmt.Sprintf(`visibleText("#rate") + "/s" === visibleText(%q)`, row("a", ".rate .value"))), true)
	expect.Equal(t, "the focus after its row has moved", evaluate[string](b, "document.activeElement.textContent"), "a")

	for _, path := range []string{"v1/ids/c?mode=ordered", "v1/serials/invoice", "v1/snowflakes", "v1/uuids"} {
		get(t, s.url+path, http.StatusOK)
	}
	b.shows(row("c"), "ordered", "/s")
	b.shows("#schemes", "segments", "ordered", "serials", "Snowflake", "UUIDs")
	b.shows("#series", "invoice", "INV-{n:6}", "latest INV-000001", "/s")
	b.shows("#leases", "Worker", "ids-1")
}

func TestTheSearchTheSortAndThePageSurviveAReload(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror="document.title='ran'">`
	s := newSite(t, allocator.Tag{Name: markup}, allocator.Tag{Name: strings.Repeat("W", 64)}, allocator.Tag{Name: "zz-exhausted", Limit: 1})
	s.take("zz-exhausted", 1)
	s.db.MustExec(t, `INSERT INTO id_generator (biz_tag, max_id, step)
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 57) SELECT printf('tenant-%02d', i), 0, 1000 FROM n`)
	b := s.serve(httpapi.Config{})
	b.lists("zz-exhausted", markup, "tenant-01")
	b.shows("#range", "1–25 of 60")
	b.hides("#tags img")

	b.click("#next")
	b.lists("tenant-24")
	b.await(`document.activeElement.id === "tags-title" && one("#tags > :first-child").getBoundingClientRect().top > 0`)
	b.click("#next")
	b.shows("#range", "51–60 of 60")
	b.looksRight("paged")

	b.typeIn("#search", "TEN")
	b.shows("#range", "1–25 of 57")
	b.sortBy("name")
	b.click("#next")
	b.lists("tenant-26")
	b.do(chromedp.Reload())
	b.shows("#range", "26–50 of 57")
	expect.Equal(t, "the controls", evaluate[string](b, `one("#search").value + " " + one("#sort").value`), "TEN name")
	b.click("#previous")
	b.lists("tenant-01")
	evaluate[bool](b, "history.back(), true")
	b.lists("tenant-26")

	b.typeIn("#search", "nope")
	b.shows("#list-note", "No tag starts with “nope”")
	b.do(chromedp.Navigate(s.url + "?page=9&offset=200&sort=nonsense"))
	b.shows("#range", "1–25 of 60")
}

// TestPicture makes docs/dashboard.png, which is its shop-light-1280.png.
func TestPicture(t *testing.T) {
	if *screenshots == "" {
		t.Skip("give -screenshots")
	}
	t.Parallel()
	s := newSite(t, allocator.Tag{Name: "order", Step: 2_000_000}, allocator.Tag{Name: "shipment", Step: 100_000}, allocator.Tag{Name: "ledger"}, allocator.Tag{Name: "user", Limit: math.MaxInt32})
	s.giveHistory("order", 731_405_000, pastDay{reservations: 120, reserved: 3.1e8, issued: 3.09e8, starts: 2, closes: 1})
	s.giveHistory("shipment", 48_200_000, wastefulDay)
	s.giveHistory("user", 1_812_000_000, pastDay{reservations: 300, reserved: 3e5, issued: 2.9e5, starts: 2, closes: 1})
	s.db.PretendFailover(t)
	openTab(t, "about:blank") // start the browser before the server, whose chart would begin with the wait
	expect.Value(serial.New(t.Context(), s.alloc, serial.Config{Tag: "invoice", Format: "INV-{yyyy}-{n:6}"}))
	s.leaseWorker("ids-2")
	b := s.serve(httpapi.Config{Snowflake: s.leaseWorker("ids-1")})

	// Each tag's rate is a slow wave around its mean, however often this runs.
	start, last := time.Now(), time.Now()
	stop := repeat(t, func(context.Context) error {
		elapsed := time.Since(last).Seconds()
		last = time.Now()
		wave := func(mean float64) int {
			return 1 + int(elapsed*mean*(1+0.3*math.Sin(time.Since(start).Seconds()/7+mean)+0.6*(rand.Float64()-0.5)))
		}
		s.take("order", wave(4000))
		s.take("user", wave(80))
		s.take("shipment", wave(30))
		get(t, fmt.Sprintf("%sv1/ids/ledger?mode=ordered&count=%d", s.url, wave(200)), http.StatusOK)
		get(t, s.url+"v1/serials/invoice", http.StatusOK)
		return nil
	})
	time.Sleep(time.Minute)
	b.looksRight("shop")
	stop()
}
