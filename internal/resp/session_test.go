package resp

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/connlimit"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/service"
	"github.com/allot/allot/internal/testdb"
)

const (
	drawToken  = "draw-0123456789abcdef"
	readToken  = "read-0123456789abcdef"
	shopToken  = "shop-0123456789abcdef"
	wrongToken = "wrong-0123456789abcdef"
)

var tokens = []service.Token{
	{Secret: drawToken, Scopes: service.Draw},
	{Secret: readToken, Scopes: service.Read},
	{Secret: shopToken, Scopes: service.Draw, Tags: []string{"order"}},
}

func TestTokensGrantWhatTheyGrantOverHTTP(t *testing.T) {
	s := newServer(t, service.Config{Tokens: tokens}, allocator.Tag{Name: "payroll"})
	s.dial().
		do("INCR order", "-NOAUTH…").do("PING", "-NOAUTH…").do("HELLO 3", "-NOAUTH…").do("MULTI", "-NOAUTH…").do("HELLO 4", "-NOPROTO…").
		do("AUTH "+wrongToken, "-WRONGPASS not authenticated: the token is not one of this server's").
		do("HELLO 3 AUTH default "+wrongToken, "-WRONGPASS…").do("AUTH "+readToken, "-NOPERM…").do("INCR order", "-NOAUTH…").
		gets(encode("AUTH", "anyone", drawToken+"\n"), "+OK").do("INCR payroll", ":1").
		do("AUTH "+shopToken, "+OK").
		do("INCR payroll", "-NOPERM…").do("INCRBY ordered:payroll 2", "-NOPERM…").do("INCR text:serial:payroll", "-NOPERM…").
		do("INCR order", ":1")
	expect.NoError(t, s.client(redis.Options{Password: drawToken}).Incr(t.Context(), "order").Err())
	if err := s.client(redis.Options{Password: wrongToken}).Incr(t.Context(), "order").Err(); !redis.IsAuthError(err) {
		t.Errorf("a wrong password gave %v", err)
	}

	newServer(t, service.Config{Tokens: tokens, OpenIDs: true}).dial().do("INCR order", ":1")
	newServer(t, service.Config{}).dial().do("AUTH "+wrongToken, "+OK").do("INCR order", ":1")
}

func TestAnOpenConnectionLosesARevokedToken(t *testing.T) {
	s := newServer(t, service.Config{Tokens: tokens})
	kept, revoked := s.dial().do("AUTH "+drawToken, "+OK"), s.dial().do("AUTH "+shopToken, "+OK").do("INCR order", ":1")
	expect.NoError(t, s.service.SetTokens(tokens[:1]))
	revoked.do("INCR order", "-NOAUTH…")
	kept.do("INCR order", ":2")
}

// feed gives a session text in pieces of at most size bytes, and returns its replies.
func (c *session) feed(text string, size int) (replies string) {
	for len(text) > 0 && !c.closing {
		n := copy(c.input.space(), text[:min(size, len(text))])
		replies, text = replies+string(c.receive(n)), text[n:]
	}
	return replies
}

func TestWithoutTokensOnlyThisMachineIsServed(t *testing.T) {
	c := newSession(t.Context(), newServer(t, service.Config{}).Server, "192.0.2.1:9")
	if got := c.feed("AUTH "+drawToken+"\r\nINCR order\r\n", maxCommand); strings.Count(got, "-NOPERM") != 2 {
		t.Errorf("got %q", got)
	}
}

func TestOnlyAnAuthenticatedSessionBetweenCommandsHasNoTimeout(t *testing.T) {
	c := newSession(t.Context(), newServer(t, service.Config{Tokens: tokens}).Server, "127.0.0.1:9")
	for _, step := range []struct {
		text string
		want connlimit.State
	}{{"PING\r\n", connlimit.Opened}, {"AUTH " + drawToken + "\r\n", connlimit.IdleRedis}, {"PI", connlimit.Active}, {"NG\r\n", connlimit.IdleRedis}} {
		if c.feed(step.text, maxCommand); c.state() != step.want {
			t.Errorf("after %q the state is %d, want %d", step.text, c.state(), step.want)
		}
	}
}

func TestAWebPageCannotTakeIDs(t *testing.T) {
	s := newServer(t, service.Config{})
	const commands = "\r\nINCR order\r\n*2\r\n$4\r\nINCR\r\n$5\r\norder\r\n"
	for _, start := range []string{
		"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/plain\r\n", "GET /?a HTTP/1.1", "OPTIONS / HTTP/1.1", "HEAD /'a HTTP/1.1",
		"\x16\x03\x01\x02\x00\x01",   // TLS
		"\x00\x03\x00\x08!\x12\xa4B", // WebRTC's TURN
	} {
		s.dial().gets(start+commands, "-ERR invalid input: this port speaks the Redis protocol…").isClosed()
	}
	if reply, err := http.Post("http://"+s.listener.Addr().String()+"/"+strings.Repeat("a", 2*maxCommand), "text/plain", strings.NewReader(commands)); err == nil {
		t.Errorf("a request with a long path got %s", reply.Status)
	}
	s.dial().gets("\r\n  incr  \"order\" \nping\r\nquit\r\nINCR order\r\n", ":1", "+PONG", "+OK").isClosed()
}

func TestACommandPastTheLimitIsRefusedBeforeItsBodyIsSent(t *testing.T) {
	s := newServer(t, service.Config{})
	largest := encode("ECHO", strings.Repeat("x", maxCommand-len(encode("ECHO", ""))-3))
	if len(largest) != maxCommand {
		t.Fatalf("the largest command has %d bytes", len(largest))
	}
	s.dial().gets("PING\r\n"+largest, "+PONG", "$4073", "xxx…")
	for _, text := range []string{
		"*2\r\n$4\r\nECHO\r\n$4074\r\n", "*1\r\n$9223372036854775807\r\n", "*9223372036854775807\r\n", "*17\r\n",
		strings.Repeat("x", maxCommand), "*" + strings.Repeat("0", maxCommand-1), "PING" + strings.Repeat(" x", maxArgs) + "\n",
	} {
		s.dial().gets(text, "-ERR request too large…").isClosed()
	}
	for _, text := range []string{"*1\r\n$-2\r\n", "*-1\r\n", "*1\r\n:1\r\n", "*1\r\n$1\r\nabc", "$4 PING\r\n", "PING \"a\r\n"} {
		s.dial().gets(text, "-ERR invalid input: this port speaks…").isClosed()
	}
}

func TestATransactionHoldsItsRepliesUpToALimit(t *testing.T) {
	s := newServer(t, service.Config{})
	s.dial().do("EXEC", "-ERR…").do("MULTI", "+OK").do("MULTI", "-ERR…").do("INCR order", "+QUEUED").do("INCR nope", "+QUEUED").
		do("EXEC", "*2", ":1", "-ERR unknown tag…").
		do("MULTI", "+OK").do("PING", "+QUEUED").do("DISCARD", "+OK").do("INCR order", ":2")
	c := newSession(t.Context(), s.Server, "127.0.0.1:9")
	if got := c.feed("MULTI\n"+strings.Repeat(encode("ECHO", strings.Repeat("x", 4000)), 70), maxCommand); !c.closing || !strings.Contains(got, "-ERR request too large") {
		t.Errorf("got %q", got)
	}
}

func TestShutdownAnswersTheCommandInProgressUnlessTimeRunsOut(t *testing.T) {
	t.Parallel()
	db := testdb.New(t, testdb.Postgres)
	a := open(t, db)
	for _, inTime := range []bool{true, false} {
		s := serve(t, a, service.Config{})
		lock := expect.Value(db.Begin())
		expect.Value(lock.Exec("UPDATE id_generator SET step = step WHERE biz_tag = 'order'"))
		idle, waiting := s.dial().do("PING", "+PONG"), s.dial().do("INCR ordered:order")
		expect.Eventually(t, "INCR to wait for the row", func() bool {
			return db.Int(t, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") > 0
		})
		ctx, cancel := context.WithCancel(t.Context())
		stopped := make(chan error)
		go func() { stopped <- s.Shutdown(ctx) }()
		idle.isClosed()
		if inTime {
			expect.NoError(t, lock.Rollback())
			waiting.gets("", ":1").isClosed()
			expect.NoError(t, <-stopped)
			cancel()
			continue
		}
		cancel()
		if err := <-stopped; !errors.Is(err, context.Canceled) {
			t.Errorf("Shutdown returned %v", err)
		}
		waiting.isClosed()
		expect.NoError(t, lock.Rollback())
	}
}

// Whatever a client sends, and however it is split into packets, the replies are
// the same, and the session's memory stays bounded.
func FuzzSession(f *testing.F) {
	for _, seed := range []string{
		encode("HELLO", "3", "AUTH", "u", drawToken, "SETNAME", "n") + encode("CLIENT", "SETINFO", "LIB-NAME", "ioredis"),
		"AUTH " + drawToken + "\nMULTI\r\nECHO \"a\\nb\"\nINFO\nEXEC\nINCRBY text:snowflake: 2\nSELECT 0\nQUIT\n",
		"*1\r\n$-2\r\n", "*2\r\n$4\r\nECHO\r\n$4074\r\n", "*0\r\n", "POST / HTTP/1.1\r\n",
	} {
		f.Add(seed, uint8(0))
	}
	// The token reaches no tag that the fuzzer would find, so replies do not depend on a database.
	limited := []service.Token{{Secret: drawToken, Scopes: service.Draw, Tags: []string{"7c1e9b40d2a35f68"}}}
	s := New(expect.Value(service.New(nil, service.Config{Tokens: limited, MaxCount: 10, Logger: quiet})), nil, NewCommandCounter(), quiet)
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		whole, split := newSession(t.Context(), s, "127.0.0.1:9"), newSession(t.Context(), s, "127.0.0.1:9")
		a, b := whole.feed(text, maxCommand), split.feed(text, int(size)+1)
		// Input with two faults may be refused for either.
		if whole.closing && split.closing {
			a, b = a[:strings.LastIndex(a[:len(a)-1], "\n")+1], b[:strings.LastIndex(b[:len(b)-1], "\n")+1]
		}
		if a != b {
			t.Errorf("whole, it gets %q, and split, %q", a, b)
		}
		if held := cap(whole.out) + cap(whole.queued); held > 4*maxTransaction {
			t.Errorf("the session holds %d bytes", held)
		}
	})
}

func BenchmarkPipeline(b *testing.B) {
	c := newSession(b.Context(), newServer(b, service.Config{}).Server, "127.0.0.1:9")
	pipeline := strings.Repeat(encode("INCR", "order"), 64)
	b.ReportAllocs()
	for b.Loop() {
		if replies := c.receive(copy(c.input.space(), pipeline)); replies[0] != ':' {
			b.Fatalf("got %q", replies)
		}
	}
}
