package browser

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/httpapi"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/snowflake"
)

func (s *site) leaseWorker(holder string) *snowflake.Generator {
	g := expect.Value(snowflake.Lease(s.t.Context(), s.alloc, snowflake.Config{Holder: holder, Logger: s.logger()}))
	s.t.Cleanup(func() { expect.NoError(s.t, g.Close()) })
	return g
}

func TestALimitedTokenSeesItsTagsUntilItSignsOut(t *testing.T) {
	t.Parallel()
	s := newSite(t, allocator.Tag{Name: "order"}, allocator.Tag{Name: "other"})
	s.take("other", 1)
	s.take("order", 1)
	s.leaseWorker("ids-1")
	b := s.serve(httpapi.Config{Tokens: []httpapi.Token{{Secret: readToken, Scopes: httpapi.Read, Tags: []string{"order"}}}})
	b.typeIn("#token", "wrong\r")
	b.shows("#refusal", "not one of this server's")
	b.looksRight("sign-in")

	b.typeIn("#token", " "+readToken+"\r")
	b.shows("#leases", "cannot see the leases")
	expect.Equal(t, "the tags", evaluate[string](b, "tagNames().join()"), "order")
	b.hides("#create")
	b.click(row("order", ".name"))
	b.shows("#curl", "$TOKEN")
	b.hides("#open-settings, #open-retire")
	b.click("#details .close")

	release := s.hold(&s.reads)
	b.shows("#health", "Server not answering")
	release()
	b.shows("#health", "SQLite connected")

	s.server.Close()
	b.shows("#health", "Server unreachable")
	b.shows("#banner", "figures below are old")
	b.looksRight("gone")
	b.click("#sign-out")
	b.shows("#sign-in", "needs a token")
	b.hides("#overview, #banner")
	expect.Equal(t, "rows and tokens left", evaluate[int](b, "tagNames().length + sessionStorage.length"), 0)
}

func TestARefusedHostNameIsNamedAsTheCause(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	b := s.serve(httpapi.Config{})
	b.do(chromedp.Navigate(strings.Replace(s.url, "127.0.0.1", "ids.test", 1)))
	b.shows("#health", "Access refused")
	b.shows("#banner", "ids.test", "--allow-host")
}

func TestAnotherSitesPageTakesNoIDAndChangesNoTag(t *testing.T) {
	t.Parallel()
	s := newSite(t, allocator.Tag{Name: "order"})
	var answered atomic.Int64
	serveOnPort := func(h http.Handler) string {
		return strings.TrimPrefix(listen(t, func(w http.ResponseWriter, r *http.Request) {
			h.ServeHTTP(w, r)
			if strings.Contains(r.URL.Path, "order") {
				answered.Add(1)
			}
		}).URL, "http://127.0.0.1")
	}
	b := openTab(t, "http://other.test"+serveOnPort(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") })))
	for _, target := range []string{
		"http://127.0.0.1" + serveOnPort(s.handler(httpapi.Config{})),
		// This name stands for another machine, to which a browser sends no Sec-Fetch-Site.
		"http://leaf.internal" + serveOnPort(s.handler(httpapi.Config{OpenIDs: true})),
	} {
		evaluate[bool](b, fmt.Sprintf(`(async (base) => {
			const quiet = { mode: "no-cors", referrerPolicy: "no-referrer" };
			await Promise.allSettled([
				fetch(base + "/api/segment/get/order", quiet),
				fetch(base + "/v1/ids/order", { ...quiet, headers: { "Accept-Language": "" } }),
				fetch(base + "/v1/ids/order", { ...quiet, method: "POST" }),
				fetch(base + "/v1/tags/order/advance", { ...quiet, method: "POST", body: '{"past":99}' }),
				fetch(base + "/v1/tags/order/retire", { ...quiet, method: "POST" }),
				Object.assign(new Image(), { src: base + "/v1/ids/order?count=5" }).decode(),
			]);
			return true;
		})(%q)`, target))
	}
	expect.Eventually(t, "all twelve requests", func() bool { return answered.Load() == 12 })
	expect.Equal(t, "the first ID", expect.Value(s.alloc.Next(t.Context(), "order")), 1)
}
