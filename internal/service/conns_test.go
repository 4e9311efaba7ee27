package service

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func (cs *Conns) age(d time.Duration) {
	for range d / sweepInterval {
		cs.sweep()
	}
}

func dial(t *testing.T, l net.Listener, sends string) {
	t.Helper()
	conn, err := net.Dial("tcp", l.Addr().String())
	if err == nil {
		t.Cleanup(func() { conn.Close() })
		_, err = io.WriteString(conn, sends)
	}
	if err != nil {
		t.Fatal(err)
	}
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
			conns := NewConns(1)
			server := httptest.NewUnstartedServer(http.NotFoundHandler())
			server.Listener = conns.Listener(server.Listener)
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
			if conns.age(c.timeout); conn.Context().Err() != nil {
				t.Error("closed early")
			}
			conns.sweep()
			if _, err := conn.Write(nil); err == nil || len(conns.slots) != 0 {
				t.Errorf("%d connections are left, and a write gave %v", len(conns.slots), err)
			}
		})
	}
}

func TestAtTheLimitOnlyTheLongestIdleConnectionMakesWay(t *testing.T) {
	conns := NewConns(3)
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := conns.Listener(inner)
	defer l.Close()
	accept := func(s State) *Conn {
		dial(t, l, "")
		conn, err := l.Accept()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		ConnOf(conn).Enter(s)
		return ConnOf(conn)
	}
	closed := func(c *Conn) bool { return c.Context().Err() != nil }

	oldest := accept(Pooled)
	conns.age(time.Hour)
	active, idle := accept(Active), accept(Idle)
	conns.age(time.Second)
	if closed(oldest) {
		t.Fatal("a pooled connection timed out")
	}
	accept(Opened)
	if !closed(oldest) || closed(idle) || closed(active) {
		t.Fatalf("closed: the oldest %v, the idle one %v, the active one %v", closed(oldest), closed(idle), closed(active))
	}

	idle.Enter(Idle) // it has just had another request
	if conns.makeWay(); len(conns.slots) != 3 {
		t.Error("a connection that is in use was closed")
	}
}
