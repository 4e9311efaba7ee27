package resp

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/connlimit"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/service"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var quiet = slog.New(slog.DiscardHandler)

// open returns an allocator on a database that has the tag "order", and any others.
func open(t testing.TB, db *testdb.DB, tags ...allocator.Tag) *allocator.Allocator {
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	a := expect.Value(allocator.Open(t.Context(), db.Driver, db.DSN, allocator.Config{Timeout: 4 * time.Second, Logger: quiet}))
	t.Cleanup(func() { _ = a.Close() })
	for _, tag := range append(tags, allocator.Tag{Name: "order"}) {
		expect.NoError(t, a.EnsureTag(t.Context(), tag))
	}
	return a
}

type server struct {
	*Server
	t testing.TB
}

func serve(t testing.TB, a *allocator.Allocator, cfg service.Config) server {
	cfg.MaxCount, cfg.Logger = 10_000, quiet
	listener := connlimit.New(100).Listener(expect.Value(net.Listen("tcp", "127.0.0.1:0")))
	s := New(expect.Value(service.New(a, cfg)), listener, NewCommandCounter(), quiet)
	go s.Serve()
	t.Cleanup(func() { expect.NoError(t, s.Shutdown(context.Background())) })
	return server{s, t}
}

func newServer(t testing.TB, cfg service.Config, tags ...allocator.Tag) server {
	return serve(t, open(t, testdb.New(t, testdb.SQLite), tags...), cfg)
}

func (s server) client(options redis.Options) *redis.Client {
	options.Addr, options.ReadTimeout, options.MaxRetries = s.listener.Addr().String(), time.Minute, -1
	client := redis.NewClient(&options)
	s.t.Cleanup(func() { _ = client.Close() })
	return client
}

// A rawClient is a connection on which a test sees the bytes.
type rawClient struct {
	net.Conn
	replies *bufio.Reader
	t       testing.TB
}

func (s server) dial() rawClient {
	conn := expect.Value(net.Dial("tcp", s.listener.Addr().String()))
	s.t.Cleanup(func() { conn.Close() })
	expect.NoError(s.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return rawClient{conn, bufio.NewReader(conn), s.t}
}

// encode spells a command as client libraries do.
func encode(args ...string) string {
	text := fmt.Sprintf("*%d\r\n", len(args))
	for _, arg := range args {
		text += fmt.Sprintf("$%d\r\n%s\r\n", len(arg), arg)
	}
	return text
}

// gets sends text, and checks the lines that come back. A want that ends in "…"
// is a prefix.
func (l rawClient) gets(text string, wants ...string) rawClient {
	l.t.Helper()
	expect.Value(io.WriteString(l, text))
	for _, want := range wants {
		got, err := l.replies.ReadString('\n')
		if prefix, open := strings.CutSuffix(want, "…"); got != want+"\r\n" && (!open || !strings.HasPrefix(got, prefix)) {
			l.t.Fatalf("%.80q: got %q, %v; want %q", text, got, err, want)
		}
	}
	return l
}

// do is gets for one command, whose words are separated by spaces.
func (l rawClient) do(command string, wants ...string) rawClient {
	l.t.Helper()
	return l.gets(encode(strings.Fields(command)...), wants...)
}

func (l rawClient) isClosed() {
	l.t.Helper()
	rest, err := io.ReadAll(l.replies)
	if timeout, ok := err.(net.Error); len(rest) > 0 || (ok && timeout.Timeout()) {
		l.t.Fatalf("the connection is still open: %q, %v", rest, err)
	}
}
