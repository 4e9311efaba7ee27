package httpapi

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/snowflake"
)

var screenshots = flag.String("screenshots", "", "run a minute of traffic, and save the dashboard's pictures in this `directory`")

// A tab is a page in headless Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// newTab starts Chromium. In it, names under .test and .internal lead to loopback,
// and no other name resolves.
func newTab(t *testing.T) tab {
	path, err := exec.LookPath("chromium")
	if err != nil {
		path, err = exec.LookPath("google-chrome")
	}
	if err != nil && os.Getenv("CI")+os.Getenv("ALLOT_TEST_REQUIRE") == "" {
		t.Skip("chromium is not installed")
	}
	check(t, err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP *.test 127.0.0.1, MAP *.internal 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return tab{t, ctx}
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, steps...))
}

func evaluate[T any](b tab, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	check(b.t, err)
	return value
}

func (b tab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// shows waits until the visible text of an element holds each of parts.
func (b tab) shows(selector string, parts ...string) {
	b.t.Helper()
	var text string
	defer func() {
		if b.t.Failed() {
			b.t.Logf("%s shows %.2000q", selector, text)
		}
	}()
	for _, part := range parts {
		expect.Eventually(b.t, fmt.Sprintf("%q in %s", part, selector), func() bool {
			text = evaluate[string](b, fmt.Sprintf(`(e => e?.checkVisibility() ? e.innerText : "")(document.querySelector(%q))`, selector))
			return strings.Contains(text, part)
		})
	}
}

// looksRight checks the page in both schemes and at two widths.
func (b tab) looksRight(name string) {
	b.t.Helper()
	backgrounds := map[string]bool{}
	for _, scheme := range []string{"light", "dark"} {
		expect.Value(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		}))
		for _, width := range []int64{375, 1280} {
			b.do(chromedp.EmulateViewport(width, 700))
			if wide := evaluate[int64](b, "document.documentElement.scrollWidth"); wide > width {
				b.t.Errorf("%s is %d wide in a window of %d", name, wide, width)
			}
			if *screenshots != "" {
				file := filepath.Join(*screenshots, fmt.Sprintf("%s-%s-%d.png", name, scheme, width))
				check(b.t, os.WriteFile(file, expect.Value(chromedp.Run(b.ctx, chromedp.FullScreenshot(100))), 0o644))
			}
		}
		backgrounds[evaluate[string](b, "getComputedStyle(document.body).backgroundColor")] = true
	}
	if len(backgrounds) != 2 {
		b.t.Errorf("the two schemes have the backgrounds %v", backgrounds)
	}
}

func listen(t *testing.T, h http.Handler) *httptest.Server {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server
}

// shop gives s three tags with a day behind them: one busy, one that restarts
// waste, and one that another database server wrote last.
func (s *server) shop() {
	s.create(allocator.Tag{Name: "invoice", Step: 100_000}, allocator.Tag{Name: "user", Start: 1_412_000_001, Limit: math.MaxInt32})
	for tag, day := range map[string][]any{
		"order":   {731_405_000, 120, 3.1e8, 3.09e8, 2, 1},
		"invoice": {48_200_000, 40, 4e6, 9_600, 40, 40},
		"user":    {1_412_000_000, 300, 3e5, 2.9e5, 2, 1},
	} {
		s.db.MustExec(s.t, `UPDATE id_generator SET max_id = ?, usage_reservations = ?, usage_reserved = ?, usage_issued = ?,
			usage_starts = ?, usage_closes = ?, usage_seconds = 80000, usage_ms = ? WHERE biz_tag = ?`, append(day, time.Now().UnixMilli(), tag)...)
	}
	s.db.MustExec(s.t, "UPDATE id_generator SET jumped_to = max_id + 1000000, jumped_ms = usage_ms WHERE biz_tag = 'user'")
	s.snowflakes(snowflake.Config{Holder: "ids-2"})

	ticks := 1
	if *screenshots != "" {
		ticks = 620
	}
	random := rand.New(rand.NewPCG(1, 2))
	for tick := range ticks {
		for tag, n := range map[string]float64{"order": 400, "invoice": 3, "user": 20} {
			n *= 1 + 0.3*math.Sin(float64(tick+90*len(tag))/70) + random.Float64() - 0.5
			check(s.t, s.alloc.Fill(s.t.Context(), tag, make([]int64, 1+int(n))))
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func TestDashboard(t *testing.T) {
	t.Parallel()
	browser := newTab(t)
	run := func(name string, f func(*testing.T, tab, *server)) {
		t.Run(name, func(t *testing.T) { f(t, tab{t, browser.ctx}, newServer(t, Config{})) })
	}
	browser.do(chromedp.EmulateViewport(1280, 700))

	run("shows three tags under a prefix, and applies advice", func(t *testing.T, b tab, s *server) {
		s = s.with(Config{Snowflake: s.snowflakes(snowflake.Config{Holder: "ids-1"})})
		s.shop()
		b.do(chromedp.Navigate(listen(t, http.StripPrefix("/allot", s)).URL + "/allot/"))
		b.shows("header", "SQLite connected")
		b.shows("#tags", "order", "/s", "current", "next", "left", "of 2.15B", "Lower: 41 processes started")
		b.shows("#leases", "ids-1", "ids-2")
		b.shows("#events", "user: the counter was moved up after a failover")
		expect.Eventually(t, "a chart", func() bool {
			return evaluate[bool](b, `/L/.test(document.querySelector("#tags .line").getAttribute("d"))`)
		})
		b.looksRight("three")

		b.do(chromedp.SendKeys(chromedp.CSS("#search"), "INV"))
		expect.Eventually(t, "one row", func() bool { return evaluate[int](b, `document.querySelectorAll("#tags .row").length`) == 1 })
		b.click(".apply")
		b.shows("dialog", "invoice from 100,000 to 1,000")
		b.click("#accept")
		expect.Eventually(t, "the new step", func() bool { return expect.Value(s.alloc.Tag(t.Context(), "invoice")).Step == 1000 })
		b.shows(".step .value", "1,000")
	})

	run("pages and searches 10,000 tags, whose names stay text", func(t *testing.T, b tab, s *server) {
		const markup = `<img src=x onerror="document.title='ran'">`
		s.create(allocator.Tag{Name: markup, Limit: 10}, allocator.Tag{Name: strings.Repeat("W", 64)})
		s.db.MustExec(t, `INSERT INTO id_generator (biz_tag, max_id, step, id_limit)
			WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9997)
			SELECT printf('tenant-%04d', i), i * 71000, 1000, i % 2 * 2147483647 FROM n`)
		check(t, s.alloc.Warm(t.Context(), markup, "tenant-0042", "tenant-7001"))
		b.do(chromedp.Navigate(listen(t, s).URL))
		b.shows("#range", "1–25 of 10,000")
		b.shows("#tags .row", markup)
		if evaluate[bool](b, `document.title !== "Allot" || document.querySelector("#tags img") !== null`) {
			t.Error("a tag's name was taken for HTML")
		}
		b.looksRight("many")
		b.click("#next")
		b.shows("#range", "26–50 of 10,000")
		b.do(chromedp.SendKeys(chromedp.CSS("#search"), "9997"))
		b.shows("#tags .row", "tenant-9997", "709,787,000")
	})

	run("asks for a token, and says when the server is gone", func(t *testing.T, b tab, s *server) {
		server := listen(t, s.with(Config{Tokens: []Token{{Secret: secretOf("read"), Scopes: Read}}}))
		b.do(chromedp.Navigate(server.URL))
		b.shows("#sign-in", "needs a token")
		b.do(chromedp.SendKeys(chromedp.CSS("#token"), "wrong\r"))
		b.shows("#refusal", "not one of this server's")
		b.looksRight("sign-in")
		b.do(chromedp.SendKeys(chromedp.CSS("#token"), " "+secretOf("read")+"\r"))
		b.shows("#tags", "order")
		server.Close()
		b.shows("#banner", "trying again")
		b.looksRight("gone")
	})

	run("lets no other site's page draw an ID or change a tag", func(t *testing.T, b tab, s *server) {
		var arrived atomic.Int64
		port := func(h http.Handler) string {
			return strings.TrimPrefix(listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if h.ServeHTTP(w, r); strings.Contains(r.URL.Path, "order") {
					arrived.Add(1)
				}
			})).URL, "http://127.0.0.1")
		}
		site := port(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }))
		b.do(chromedp.Navigate("http://other.test" + site))
		// The second name stands for another machine, to which a browser sends no Sec-Fetch-Site.
		for _, target := range []string{"http://127.0.0.1" + port(s), "http://leaf.internal" + port(s.with(Config{OpenIDs: true}))} {
			evaluate[bool](b, fmt.Sprintf(`(async (base) => {
				const quiet = { mode: "no-cors", referrerPolicy: "no-referrer" };
				await Promise.allSettled([
					fetch(base + "/api/segment/get/order", quiet),
					fetch(base + "/v1/ids/order", { ...quiet, headers: { "Accept-Language": "" } }),
					fetch(base + "/v1/ids/order", { ...quiet, method: "POST" }),
					fetch(base + "/v1/tags/order/advance", { ...quiet, method: "POST", body: '{"past":99}' }),
					Object.assign(new Image(), { src: base + "/v1/ids/order?count=5" }).decode(),
				]);
				return true;
			})(%q)`, target))
		}
		expect.Eventually(t, "all ten requests", func() bool { return arrived.Load() == 10 })
		s.do("GET /api/segment/get/order").equals("1")
	})
}
