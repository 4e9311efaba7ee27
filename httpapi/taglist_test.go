package httpapi

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
)

func (l tagList) names() (names []string) {
	for _, tag := range l.Tags {
		names = append(names, tag.Name)
	}
	return names
}

func TestTheTagListIsWholeUnlessAPageIsAskedFor(t *testing.T) {
	t.Parallel()
	s := newServer(t, Config{Tokens: []Token{
		{Secret: secretOf("all"), Scopes: Read},
		{Secret: secretOf("some"), Scopes: Read, Tags: []string{"order", "a/1", "missing", "A&2", "b"}},
	}})
	s.dashboard.tagsPerRead = 2
	s.create(allocator.Tag{Name: "a/1"}, allocator.Tag{Name: "A&2"}, allocator.Tag{Name: "a_3"}, allocator.Tag{Name: "b"})
	for _, c := range []struct{ token, query, want string }{
		{"all", "", "A&2 a/1 a_3 b order"},
		{"all", "prefix=a", "A&2 a/1 a_3"},
		{"all", "prefix=A_", "a_3"},
		{"all", "prefix=z", ""},
		{"some", "", "A&2 a/1 b order"},
		{"some", "prefix=a", "A&2 a/1"},
	} {
		list := func(query string) tagList {
			return decode[tagList](s.do("GET /v1/tags?"+c.query+query, bearer(c.token)).is(200))
		}
		whole := list("")
		expect.Equal(t, "the whole list", strings.Join(whole.names(), " ")+whole.Next, c.want)

		page := list("&limit=1")
		paged := page.names()
		for page.Next != "" {
			expect.Equal(t, "tags on a page", len(page.Tags), 1)
			page = list("&limit=1&after=" + page.Next)
			paged = append(paged, page.names()...)
		}
		expect.Equal(t, "the pages", strings.Join(paged, " "), c.want)
	}
	for _, query := range []string{"limit=0", "limit=1001", "after=order", "after=" + cursorMark + "!", "after=" + cursorOf("\xff"), "prefix=%00"} {
		s.do("GET /v1/tags?"+query, bearer("all")).is(400)
	}
}

// A writeHook calls a function after each part of a reply has been sent.
type writeHook struct {
	http.ResponseWriter
	written func()
}

func (w writeHook) Write(part []byte) (int, error) {
	defer w.written()
	defer w.ResponseWriter.(http.Flusher).Flush()
	return w.ResponseWriter.Write(part)
}

func TestATagListThatBreaksOffIsAnErrorForItsReader(t *testing.T) {
	t.Parallel()
	s := newServer(t, Config{})
	s.dashboard.tagsPerRead = 1
	s.create(allocator.Tag{Name: "user"})
	dropTable := sync.OnceFunc(func() { s.db.MustExec(t, "DROP TABLE id_generator") })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.ServeHTTP(writeHook{w, dropTable}, r) }))
	defer server.Close()

	response := expect.Value(http.Get(server.URL + "/v1/tags"))
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	expect.Error(t, err, io.ErrUnexpectedEOF)
	if !strings.Contains(string(body), `"order"`) || json.Valid(body) {
		t.Errorf("got %s, want the first tag in unfinished JSON", body)
	}
	s.do("GET /v1/tags").is(500, "schema") // a failure before the first byte has a status
}
