package browser

import (
	"net/http"
	"os"
	"os/exec"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/httpapi"
	"github.com/allot/allot/internal/expect"
)

const (
	adminToken = "admin-0123456789abcdef"
	readToken  = "read-0123456789abcdef"
)

func TestAnEmptyDatabaseLeadsToAFirstID(t *testing.T) {
	t.Parallel()
	const name = `it's <b>a/b</b> $HOME`
	s := newSite(t)
	b := s.serve(httpapi.Config{Tokens: []httpapi.Token{{Secret: adminToken, Scopes: httpapi.Admin | httpapi.Draw}}})
	b.typeIn("#token", adminToken+"\r")
	b.shows("#welcome", "no tags yet")
	b.looksRight("empty")

	b.click("#create-first")
	b.typeIn("#field-tag", " "+name+" ")
	b.typeIn("#field-limit", "Int32 ")
	b.typeIn("#field-start", "1,5\r")
	b.shows("#settings .failure", "“First ID” must be a whole number")
	b.looksRight("create")
	b.typeIn("#field-start", "10,001\r")
	b.shows("#details", "Created "+name, "2,147,483,647")
	b.looksRight("created")

	curl := exec.CommandContext(t.Context(), "sh", "-c", b.text("#curl"))
	curl.Env = []string{"PATH=" + os.Getenv("PATH"), "TOKEN=" + adminToken}
	expect.Equal(t, "the output of the curl line", string(expect.Value(curl.Output())), `{"ids":["10001"]}`+"\n")

	b.click("#details .close")
	b.lists(name)
	b.click("#create")
	b.typeIn("#field-tag", name+"\r")
	b.shows("#settings .failure", "Tag exists")
	b.click("#settings .close")

	expect.Value(chromedp.RunResponse(b.ctx, chromedp.Click(chromedp.CSS("#api"))))
	b.shows("body", "openapi: 3") // shown, and not downloaded
}

func TestAnExhaustedTagIsRaisedRetiredAndBroughtBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, allocator.Tag{Name: "order", Limit: 2000, Step: 2000})
	s.take("order", 900)
	b := s.serve(httpapi.Config{})
	b.shows(row("order", ".limit"), "1.1K left") // all of them in memory
	b.hides(row("order", ".finding.error"))

	s.take("order", 1100)
	get(t, s.url+"v1/ids/order", http.StatusConflict)
	b.shows(row("order", ".finding.error"), "limit")
	b.click(row("order", ".finding button"))
	b.typeIn("#field-limit", "1999\r")
	b.shows("#settings .failure", "choose a higher limit")
	b.typeIn("#field-limit", "js\r")
	b.hides(row("order", ".finding")) // though no request has succeeded since
	b.hides("#attention")
	expect.Equal(t, "the limit", s.tag("order").Limit, 1<<53-1)

	b.click(row("order", ".name"))
	b.click("#open-retire")
	b.shows("#retire", "Retire order?")
	b.click("#retire .submit")
	b.shows(row("order"), "retired")
	_, err := s.alloc.Next(t.Context(), "order")
	expect.Error(t, err, allot.ErrExhausted, "retired")

	b.click(row("order", ".name"))
	b.click("#open-retire")
	b.click("#retire .submit")
	b.hides(row("order", ".retired"))
	s.take("order", 1)
}

func TestADialogChangesOnlyWhatItsUserSaw(t *testing.T) {
	t.Parallel()
	s := newSite(t, allocator.Tag{Name: "invoice", Step: 100_000})
	s.giveHistory("invoice", 48_200_000, wastefulDay)
	b := s.serve(httpapi.Config{})

	b.click(row("invoice", ".advice"))
	b.shows("#settings", "The step is 100,000 now")
	b.click("#settings .close")
	b.hides("dialog")
	expect.Equal(t, "the step after Cancel", s.tag("invoice").Step, 100_000)

	b.click(row("invoice", ".advice"))
	b.shows("#settings", "The step is 100,000 now")
	expect.NoError(t, s.alloc.SetTag(t.Context(), "invoice", allocator.TagChange{Step: new(int64(70_000)), MaxStep: new(int64(700_000))}))
	b.shows(row("invoice", ".step .value"), "70,000") // a refresh must not make the open dialog current
	b.click("#settings .submit")
	b.shows("#settings .failure", "Someone has changed this tag", "nothing was saved")
	expect.Equal(t, "the newer steps", [2]int64{s.tag("invoice").Step, s.tag("invoice").MaxStep}, [2]int64{70_000, 700_000})
	b.click("#settings .close")

	b.click(row("invoice", ".advice"))
	release := s.hold(&s.writes)
	b.click("#settings .submit")
	b.shows("#settings", "Saving. This cannot be cancelled now.")
	expect.Equal(t, "Cancel is disabled", evaluate[bool](b, `one("#settings .close").matches(":disabled")`), true)
	b.do(chromedp.KeyEvent(kb.Escape), chromedp.KeyEvent(kb.Escape))
	expect.Equal(t, "the dialog is open and busy", evaluate[bool](b, `one("#settings").matches("[open][aria-busy=true]")`), true)
	release()
	b.hides("dialog")
	expect.Equal(t, "the advised step", s.tag("invoice").Step, 1000)
	b.shows(row("invoice", ".step .value"), "1,000")
}
