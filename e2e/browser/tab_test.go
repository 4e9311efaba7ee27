// Package browser tests the dashboard in headless Chromium, on real servers and databases.
package browser

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

var screenshots = flag.String("screenshots", "", "run a minute of traffic, and save the dashboard's pictures in this `directory`")

// closeBrowser ends the browser, if a test has started it.
var closeBrowser = func() {}

func TestMain(m *testing.M) {
	code := testdb.Run(m)
	closeBrowser()
	os.Exit(code)
}

func findChromium() (string, error) {
	if path, err := exec.LookPath("google-chrome"); err == nil {
		return path, nil
	}
	return exec.LookPath("chromium")
}

// sharedBrowser starts the Chromium that all tests share. In it, names under .test and
// .internal lead to loopback, and no other name resolves.
var sharedBrowser = sync.OnceValues(func() (context.Context, error) {
	path, err := findChromium()
	if err != nil {
		return nil, err
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(expect.WaitLimit),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP *.test 127.0.0.1, MAP *.internal 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, cancel := chromedp.NewContext(ctx)
	closeBrowser = func() { cancel(); stop() }
	return ctx, chromedp.Do(ctx)
})

// A tab is one test's page. It fails the test if the page's script throws.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func openTab(t *testing.T, url string) tab {
	t.Helper()
	if _, err := findChromium(); err != nil && os.Getenv("CI")+os.Getenv("ALLOT_TEST_REQUIRE") == "" {
		t.Skip("chromium is not installed")
	}
	browser, err := sharedBrowser()
	expect.NoError(t, err)
	ctx, cancel := context.WithTimeout(browser, 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := tab{t, ctx}
	b.do(chromedp.EmulateViewport(1280, 700))
	// Without this, every tab but the newest is hidden, and stops refreshing.
	expect.Value(chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true}))
	b.emulate("light")
	expect.Value(chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: pageHelpers}))
	b.do(chromedp.Navigate(url))
	t.Cleanup(func() { expect.Equal(t, "uncaught errors", evaluate[string](b, `uncaught.join("\n")`), "") })
	return b
}

// pageHelpers are there for the tests' scripts, in every page.
const pageHelpers = `
	window.uncaught = [];
	addEventListener("error", (event) => uncaught.push(event.message));
	addEventListener("unhandledrejection", (event) => uncaught.push(event.reason.stack));
	window.one = (selector) => document.querySelector(selector);
	window.visibleText = (selector) => (one(selector)?.checkVisibility() ? one(selector).innerText : "");
	window.clickIfReachable = (element) => {
		if (!element?.checkVisibility() || element.matches(":disabled")) return false;
		element.scrollIntoView({ block: "nearest" });
		const box = element.getBoundingClientRect();
		if (!element.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2))) return false;
		element.focus();
		element.click();
		return true;
	};
	window.tagNames = () => [...document.querySelectorAll("#tags .name")].map((name) => name.textContent);`

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	expect.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

func evaluate[T any](b tab, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	expect.NoError(b.t, err)
	return value
}

// await waits until a JavaScript expression is true.
func (b tab) await(format string, args ...any) {
	b.t.Helper()
	condition := fmt.Sprintf(format, args...)
	if !evaluate[bool](b, fmt.Sprintf(`(async () => {
		for (const end = Date.now() + %d; Date.now() < end; await new Promise((wake) => setTimeout(wake, 50))) if (%s) return true;
		return false;
	})()`, expect.WaitLimit.Milliseconds(), condition)) {
		b.t.Fatalf("waited %v for %s; the page shows:\n%.4000s", expect.WaitLimit, condition, b.text("body"))
	}
}

func (b tab) text(selector string) string {
	b.t.Helper()
	return evaluate[string](b, fmt.Sprintf("visibleText(%q)", selector))
}

// shows waits until the visible text of an element holds all of the phrases.
func (b tab) shows(selector string, phrases ...string) {
	b.t.Helper()
	conditions := make([]string, len(phrases))
	for i, phrase := range phrases {
		conditions[i] = fmt.Sprintf("visibleText(%q).includes(%q)", selector, phrase)
	}
	b.await("%s", strings.Join(conditions, " && "))
}

// hides waits until nothing visible matches the selector.
func (b tab) hides(selector string) {
	b.t.Helper()
	b.await("![...document.querySelectorAll(%q)].some((element) => element.checkVisibility())", selector)
}

// lists waits until the table starts with these tags.
func (b tab) lists(names ...string) {
	b.t.Helper()
	b.await("tagNames().slice(0, %d).join() === %q", len(names), strings.Join(names, ","))
}

// row returns the selector of a tag's row, or of something in it.
func row(tag string, within ...string) string {
	return strings.Join(append([]string{fmt.Sprintf("#tags > [data-key=%q]", tag)}, within...), " ")
}

// click waits until a mouse could reach the element, and clicks it. The two happen in one
// step of the page's script, because a refresh in between could move the element.
func (b tab) click(selector string) {
	b.t.Helper()
	b.await("clickIfReachable(one(%q))", selector)
}

// typeIn replaces the text of a field, with the keyboard. "\r" is Enter.
func (b tab) typeIn(selector, keys string) {
	b.t.Helper()
	b.await("one(%q)?.checkVisibility()", selector)
	evaluate[bool](b, fmt.Sprintf("one(%[1]q).focus(), one(%[1]q).select(), true", selector))
	b.do(chromedp.KeyEvent(keys))
}

func (b tab) sortBy(sort string) {
	b.t.Helper()
	evaluate[bool](b, fmt.Sprintf(`one("#sort").value = %q, one("#sort").dispatchEvent(new Event("change"))`, sort))
}

// emulate also turns animations off, as they cost processor time.
func (b tab) emulate(colorScheme string) {
	expect.Value(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{
		{Name: "prefers-color-scheme", Value: colorScheme}, {Name: "prefers-reduced-motion", Value: "reduce"},
	}}))
}

// looksRight checks that the page fits a phone and a laptop, follows the colour scheme,
// and gives every control a name. With -screenshots it saves the four pictures.
func (b tab) looksRight(name string) {
	b.t.Helper()
	backgrounds := map[string]bool{}
	for _, scheme := range []string{"dark", "light"} {
		b.emulate(scheme)
		for _, width := range []int64{375, 1280} {
			b.do(chromedp.EmulateViewport(width, 700))
			if wide := evaluate[int64](b, "document.documentElement.scrollWidth"); wide > width {
				b.t.Errorf("%s is %d wide in a window of %d", name, wide, width)
			}
			if *screenshots != "" {
				file := filepath.Join(*screenshots, fmt.Sprintf("%s-%s-%d.png", name, scheme, width))
				expect.NoError(b.t, os.WriteFile(file, expect.Value(chromedp.Run(b.ctx, chromedp.FullScreenshot(100))), 0o644))
			}
		}
		backgrounds[evaluate[string](b, "getComputedStyle(document.body).backgroundColor")] = true
	}
	expect.Equal(b.t, "backgrounds of the two colour schemes", len(backgrounds), 2)
	expect.Equal(b.t, "controls without a name", evaluate[string](b, `[...document.querySelectorAll("a, button, input, select")]
		.filter((control) => control.checkVisibility() && !(control.ariaLabel || control.labels?.length || control.innerText))
		.map((control) => control.outerHTML).join()`), "")
}
