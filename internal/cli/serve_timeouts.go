package cli

import (
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// How many seconds a connection may stay in a state. net/http's own timeouts move
// several timers for each request, which costs more than making an ID and
// sending it. These cost one store, and one sweep a second.
const (
	newSeconds    = 10  // until the headers of its first request are in
	activeSeconds = 30  // from a request's headers to the end of its reply
	idleSeconds   = 120 // from a reply to the next request's headers
)

// A timedListener closes connections that stay too long in one state. It needs
// [timedListener.track] as the ConnState of an HTTP/1 server.
type timedListener struct {
	net.Listener
	conns  sync.Map // of *timedConn
	closed chan struct{}
	stop   func()
}

type timedConn struct {
	net.Conn
	left atomic.Int64 // seconds
}

func newTimedListener(inner net.Listener, tick <-chan time.Time) *timedListener {
	l := &timedListener{Listener: inner, closed: make(chan struct{})}
	l.stop = sync.OnceFunc(func() { close(l.closed) })
	go func() {
		for {
			select {
			case <-l.closed:
				return
			case <-tick:
				l.sweep()
			}
		}
	}()
	return l
}

func (l *timedListener) sweep() {
	for key := range l.conns.Range {
		if conn := key.(*timedConn); conn.left.Add(-1) < 0 {
			_ = conn.Close()
		}
	}
}

func (l *timedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &timedConn{Conn: conn}, nil
}

func (l *timedListener) Close() error {
	l.stop()
	return l.Listener.Close()
}

func (l *timedListener) track(c net.Conn, state http.ConnState) {
	if secure, ok := c.(*tls.Conn); ok {
		c = secure.NetConn()
	}
	switch conn := c.(*timedConn); state {
	case http.StateNew:
		conn.left.Store(newSeconds)
		l.conns.Store(conn, nil)
	case http.StateActive:
		conn.left.Store(activeSeconds)
	case http.StateIdle:
		conn.left.Store(idleSeconds)
	case http.StateClosed, http.StateHijacked:
		l.conns.Delete(conn)
	}
}
