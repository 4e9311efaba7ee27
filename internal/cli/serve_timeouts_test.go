package cli

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestServeClosesAConnectionThatOverstaysAnyState(t *testing.T) {
	for name, c := range map[string]struct {
		sends   string
		state   http.ConnState
		seconds int
	}{
		"slow headers": {"GET / HTTP/1.1\r\n", http.StateNew, newSeconds},
		"a slow body":  {"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\n\r\nab", http.StateActive, activeSeconds},
		"idleness":     {"GET / HTTP/1.1\r\nHost: a\r\n\r\n", http.StateIdle, idleSeconds},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(http.NotFoundHandler())
			timed := newTimedListener(server.Listener, nil)
			states := make(chan http.ConnState, 8)
			server.Listener = timed
			server.Config.ConnState = func(conn net.Conn, state http.ConnState) {
				timed.track(conn, state)
				states <- state
			}
			server.Start()
			defer server.Close()

			conn, err := net.Dial("tcp", timed.Addr().String())
			if err == nil {
				defer conn.Close()
				_, err = io.WriteString(conn, c.sends)
			}
			if err != nil {
				t.Fatal(err)
			}
			for <-states != c.state {
			}
			for range c.seconds {
				timed.sweep()
			}
			for key := range timed.conns.Range {
				if _, err := key.(*timedConn).Write(nil); err != nil {
					t.Errorf("closed early: %v", err)
				}
			}
			timed.sweep()
			for <-states != http.StateClosed {
			}
			for range timed.conns.Range {
				t.Error("a closed connection is still tracked")
			}
		})
	}
}
