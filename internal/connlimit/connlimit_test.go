package connlimit

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/allot/allot/internal/expect"
)

func (lim *Limiter) age(d time.Duration) {
	for range d / sweepInterval {
		lim.sweep()
	}
}

func dial(t *testing.T, l net.Listener, sends string) {
	t.Helper()
	conn, err := net.Dial("tcp", l.Addr().String())
	if err == nil {
		t.Cleanup(func() { conn.Close() })
		_, err = io.WriteString(conn, sends)
	}
	expect.NoError(t, err)
}

func TestAnHTTPConnectionThatOverstaysAnyStateIsClosed(t *testing.T) {
	for name, c := range map[string]struct {
		sends   string
		state   http.ConnState
		timeout time.Duration
	}{
		"slow headers": {"GET / HTTP/1.1\r\n", http.StateNew, 10 * time.Second},
		"a slow body":  {"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\n\r\nab", http.StateActive, 30 * time.Second},
		"idleness":     {"GET / HTTP/1.1\r\nHost: a\r\n\r\n", http.StateIdle, 2 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			limiter := New(1)
			server := httptest.NewUnstartedServer(http.NotFoundHandler())
			server.Listener = limiter.Listener(server.Listener)
			reached := make(chan net.Conn, 1)
			server.Config.ConnState = func(conn net.Conn, state http.ConnState) {
				if TrackHTTP(conn, state); state == c.state {
					reached <- conn
				}
			}
			server.Start()
			defer server.Close()

			dial(t, server.Listener, c.sends)
			conn := ConnOf(<-reached)
			if limiter.age(c.timeout); conn.Context().Err() != nil {
				t.Error("closed early")
			}
			limiter.sweep()
			_, err := conn.Write(nil)
			expect.Error(t, err, net.ErrClosed)
			// The HTTP server closes the connection too, and may be the one that frees its place.
			expect.Eventually(t, "the connection's place to be free", func() bool { return len(limiter.slots) == 0 })
		})
	}
}

func TestAtTheLimitOnlyTheLongestIdleConnectionIsClosed(t *testing.T) {
	limiter := New(3)
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	l := limiter.Listener(inner)
	defer l.Close()
	accept := func(s State) *Conn {
		dial(t, l, "")
		conn, err := l.Accept()
		expect.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		ConnOf(conn).Enter(s)
		return ConnOf(conn)
	}
	closed := func(c *Conn) bool { return c.Context().Err() != nil }

	oldest := accept(IdleRedis)
	limiter.age(time.Hour)
	active, idle := accept(Active), accept(IdleHTTP)
	limiter.age(time.Second)
	if closed(oldest) {
		t.Fatal("a pooled connection timed out")
	}
	accept(Opened)
	if !closed(oldest) || closed(idle) || closed(active) {
		t.Fatalf("closed: the oldest %v, the idle one %v, the active one %v", closed(oldest), closed(idle), closed(active))
	}

	idle.Enter(IdleHTTP) // it has just had another request
	if limiter.closeLongestIdle(); len(limiter.slots) != 3 {
		t.Error("a connection that is in use was closed")
	}
}
