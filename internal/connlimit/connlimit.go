// Package connlimit bounds the connections of a server: how many are open, and how
// long each may take to send a request or stay idle.
package connlimit

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// A State is what a connection is doing.
type State int32

// The states. A connection starts as Opened.
const (
	Opened    State = iota // until its first request's headers are in, or it has authenticated
	Active                 // from the start of a request to the end of its reply
	IdleHTTP               // between HTTP requests
	IdleRedis              // between Redis commands
)

// timeout returns how long a connection may stay in the state, or 0 for no limit.
// Redis clients do not expect an idle connection to be closed.
func (s State) timeout() time.Duration {
	switch s {
	case Opened:
		return 10 * time.Second
	case Active:
		return 30 * time.Second
	case IdleHTTP:
		return 2 * time.Minute
	}
	return 0
}

// mayEvict reports whether a connection that has been in the state for age may be
// closed to make room for a new one. It waits half a second, so that it does not hit
// a busy client between two requests, and two seconds for a client's first request.
func (s State) mayEvict(age time.Duration) bool {
	if s == Opened {
		return age >= 2*time.Second
	}
	return s != Active && age >= 2*sweepInterval
}

// sweepInterval is how often every connection's age is raised and checked.
//
// This replaces the timeouts of http.Server and the deadlines of net.Conn, which reset
// several timers for each request. With those, the server used about 6% more processor
// time for a request for one ID, and 5% more for an INCR. Here a change of state costs
// one atomic store.
const sweepInterval = 250 * time.Millisecond

// A Limiter limits the connections of a server, on all of its ports together. It
// closes those that stay too long in one state. At the limit, it closes the one
// that has been idle for longest to make room for a new one.
type Limiter struct {
	slots chan struct{} // has an element for each open connection
	open  sync.Map      // of *Conn
}

// New returns a limiter that allows most connections. Its timeouts need [Limiter.Run].
func New(most int) *Limiter { return &Limiter{slots: make(chan struct{}, most)} }

// Run enforces the timeouts until ctx ends.
func (lim *Limiter) Run(ctx context.Context) {
	for tick := time.Tick(sweepInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			lim.sweep()
		}
	}
}

func (lim *Limiter) sweep() {
	for key := range lim.open.Range {
		c := key.(*Conn)
		if state, age := unpack(c.status.Add(1)); state.timeout() > 0 && age > state.timeout() {
			_ = c.Close()
		}
	}
}

// closeLongestIdle closes the connection that has been idle for longest, if any may be closed.
func (lim *Limiter) closeLongestIdle() {
	var (
		oldest  *Conn
		longest time.Duration
	)
	for key := range lim.open.Range {
		c := key.(*Conn)
		if state, age := unpack(c.status.Load()); state.mayEvict(age) && age > longest {
			oldest, longest = c, age
		}
	}
	if oldest != nil {
		_ = oldest.Close()
	}
}

// Listener returns a listener whose connections count toward the limit. The
// server on it must report their states, through [ConnOf] or [TrackHTTP].
func (lim *Limiter) Listener(inner net.Listener) net.Listener {
	closed := make(chan struct{})
	return &listener{Listener: inner, limiter: lim, closed: closed, stop: sync.OnceFunc(func() { close(closed) })}
}

type listener struct {
	net.Listener
	limiter *Limiter
	closed  chan struct{}
	stop    func()
}

// Accept returns a connection once there is room for it.
func (l *listener) Accept() (net.Conn, error) {
	inner, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	for slots := l.limiter.slots; ; {
		if len(slots) == cap(slots) {
			l.limiter.closeLongestIdle()
		}
		select {
		case slots <- struct{}{}:
			c := &Conn{Conn: direct(inner), limiter: l.limiter}
			c.ctx, c.cancel = context.WithCancel(context.Background())
			l.limiter.open.Store(c, nil)
			return c, nil
		case <-l.closed:
			_ = inner.Close()
			return nil, net.ErrClosed
		case <-time.After(sweepInterval):
		}
	}
}

func (l *listener) Close() error {
	l.stop()
	return l.Listener.Close()
}

// A Conn is a connection from [Limiter.Listener].
type Conn struct {
	net.Conn
	limiter *Limiter
	status  atomic.Int64 // the high 32 bits hold the state, and the low 32 count the sweeps since it began
	ctx     context.Context
	cancel  context.CancelFunc
}

func unpack(status int64) (State, time.Duration) {
	return State(status >> 32), time.Duration(uint32(status)) * sweepInterval
}

// ConnOf returns the Conn that c is, or that c's TLS runs over.
func ConnOf(c net.Conn) *Conn {
	if secure, ok := c.(*tls.Conn); ok {
		c = secure.NetConn()
	}
	return c.(*Conn)
}

// Enter puts the connection in a state, and starts that state's timeout.
func (c *Conn) Enter(s State) { c.status.Store(int64(s) << 32) }

// Context returns a context that ends when the connection is closed.
func (c *Conn) Context() context.Context { return c.ctx }

// Close closes the connection and frees its place.
func (c *Conn) Close() error {
	err := c.Conn.Close()
	if _, wasOpen := c.limiter.open.LoadAndDelete(c); wasOpen {
		c.cancel()
		<-c.limiter.slots
	}
	return err
}

// TrackHTTP is the ConnState of an HTTP/1 server on a [Limiter.Listener].
func TrackHTTP(c net.Conn, state http.ConnState) {
	switch state {
	case http.StateActive:
		ConnOf(c).Enter(Active)
	case http.StateIdle:
		ConnOf(c).Enter(IdleHTTP)
	}
}
