package remote_test

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allottest"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/httpapi"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
	"github.com/allot/allot/remote"
)

const token = "lease-0123456789abcdef"

func TestMain(m *testing.M) { testdb.Main(m) }

// serve starts a server with an allocator of its own, mounted under a prefix.
func serve(t testing.TB, db *testdb.DB) (*allocator.Allocator, *httptest.Server) {
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	a := expect.Value(allocator.Open(t.Context(), db.Driver, db.DSN, allocator.Config{}))
	expect.NoError(t, a.EnsureTag(t.Context(), allocator.Tag{Name: "order", Step: 10}))
	api := expect.Value(httpapi.New(a, httpapi.Config{Tokens: []httpapi.Token{{Secret: token, Scopes: httpapi.Lease}}, Logger: slog.New(slog.DiscardHandler)}))
	server := httptest.NewServer(http.StripPrefix("/ids", api))
	server.URL += "/ids"
	t.Cleanup(func() {
		server.Close()
		api.Close()
		_ = a.Close()
	})
	return a, server
}

func source(servers ...string) *remote.Source {
	return expect.Value(remote.New(servers, remote.Config{Token: token + "\n", Timeout: time.Minute, Logger: slog.New(slog.DiscardHandler)}))
}

func TestItIsASource(t *testing.T) {
	a, server := serve(t, testdb.New(t, testdb.SQLite))
	allottest.TestSource(t, source(" "+server.URL+"/ "), func(tag allottest.Tag) error {
		return a.CreateTag(t.Context(), allocator.Tag{Name: tag.Name, Step: tag.Step, MaxStep: tag.MaxStep, Limit: tag.Limit})
	})
}

func TestATagThatLooksLikeAPathIsStillATag(t *testing.T) {
	a, server := serve(t, testdb.New(t, testdb.SQLite))
	for _, tag := range []string{".", "..", "../tags", "a//b", "a.b", "%2F", "#", "a+b"} {
		expect.NoError(t, a.CreateTag(t.Context(), allocator.Tag{Name: tag}))
		if seg, err := source(server.URL).Reserve(t.Context(), tag, 0); err != nil || seg.First != 1 {
			t.Errorf("%q gave %+v, %v", tag, seg, err)
		}
	}
}

func TestIDsKeepRisingAsServersDieOneByOne(t *testing.T) {
	db := testdb.New(t, testdb.SQLite)
	_, killed := serve(t, db)
	closing, second := serve(t, db)
	_, third := serve(t, db)
	src := source(killed.URL, second.URL, third.URL)
	pool := expect.Value(dualbuffer.New(src, dualbuffer.Config{}))
	defer pool.Close()
	var last int64
	for i, fault := range []func(){func() {}, killed.Close, func() { _ = closing.Close() }} {
		fault()
		ids := make([]int64, 100<<(6*i)) // more than the buffer can have earned
		if err := pool.Sequence("order").Fill(t.Context(), ids); err != nil || ids[0] <= last {
			t.Fatalf("round %d: got %d after %d: %v", i, ids[0], last, err)
		}
		last = ids[len(ids)-1]
	}
	third.Close()
	if _, err := src.Reserve(t.Context(), "order", 0); !errors.Is(err, allot.ErrUnavailable) || !strings.Contains(err.Error(), killed.URL) {
		t.Errorf("with no server left: %v", err)
	}
}

func TestAnAnswerThatIsNotAllotsLeadsToTheNextServerForGood(t *testing.T) {
	t.Parallel()
	a, good := serve(t, testdb.New(t, testdb.SQLite))
	// With its IDs in memory, the good server answers well within the timeout on any machine.
	expect.NoError(t, a.Fill(t.Context(), "order", make([]int64, 10_000)))
	says := func(body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
	}
	for name, handler := range map[string]http.HandlerFunc{
		"a proxy's 404":  http.NotFound,
		"a login page":   says("<html>"),
		"an empty reply": says("{}"),
		"another tag":    says(`{"tag":"user","first":"1","last":"5","step":5,"max_step":5}`),
		"ID zero":        says(`{"tag":"order","first":"0","last":"5","step":5,"max_step":5}`),
		"a redirect": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		},
		"silence": func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice that the client has gone
			<-r.Context().Done()
		},
	} {
		t.Run(name, func(t *testing.T) {
			var asked atomic.Int64
			bad := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				asked.Add(1)
				handler(w, r)
			}))
			defer bad.Close()
			cfg := remote.Config{Token: token, Timeout: time.Minute}
			if name == "silence" {
				cfg.Timeout = 3 * time.Second
			}
			src := expect.Value(remote.New([]string{bad.URL, good.URL}, cfg))
			for range 2 {
				if seg, err := src.Reserve(t.Context(), "order", 0); err != nil || seg.Len() != 10 {
					t.Fatalf("got %+v, %v", seg, err)
				}
			}
			if asked.Load() != 1 {
				t.Errorf("the bad server was asked %d times", asked.Load())
			}
		})
	}
}

func TestARefusedTokenIsABadSettingAndIsNeverPrinted(t *testing.T) {
	_, server := serve(t, testdb.New(t, testdb.SQLite))
	src := expect.Value(remote.New([]string{server.URL}, remote.Config{Token: "wrong-0123456789abcdef"}))
	_, err := src.Reserve(t.Context(), "order", 0)
	if text := fmt.Sprintf("%v %+v", err, src); !errors.Is(err, allot.ErrInvalid) || strings.Contains(text, "wrong-") {
		t.Error(text)
	}
}

func TestNewRefusesWhatIsNotAServerOrAToken(t *testing.T) {
	refuses := func(servers []string, cfg remote.Config) {
		if _, err := remote.New(servers, cfg); !errors.Is(err, allot.ErrInvalid) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v", servers, err)
		}
	}
	for _, servers := range [][]string{nil, {""}, {"ids:8080"}, {"http://u:hunter2@ids"}, {"http://ids?token=hunter2"}, {"http://a,http://b"}} {
		refuses(servers, remote.Config{})
	}
	refuses([]string{"http://ids"}, remote.Config{Token: "hunter2"})
	refuses([]string{"http://ids"}, remote.Config{Timeout: -1})
}

func BenchmarkNext(b *testing.B) {
	b.Run("atomic add", func(b *testing.B) {
		n := new(atomic.Int64)
		for range b.N {
			n.Add(1)
		}
	})
	a, server := serve(b, testdb.New(b, testdb.SQLite))
	expect.NoError(b, a.CreateTag(b.Context(), allocator.Tag{Name: "fast", MaxRate: 1e10}))
	pool := expect.Value(dualbuffer.New(source(server.URL), dualbuffer.Config{}))
	defer pool.Close()
	b.Run("remote", func(b *testing.B) {
		ctx, orders := b.Context(), pool.Sequence("fast")
		for range b.N {
			if _, err := orders.Next(ctx); err != nil {
				b.Fatal(err)
			}
		}
	})
}
