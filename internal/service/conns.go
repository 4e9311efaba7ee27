package service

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
	Opened State = iota // until its first request's headers are in, or it has authenticated
	Active              // from the start of a request to the end of its reply
	Idle                // between HTTP requests
	Pooled              // between Redis commands
)

// timeout returns how long a connection may stay in the state, or 0 for no limit.
// Redis clients do not expect an idle connection to be closed.
func (s State) timeout() time.Duration {
	switch s {
	case Opened:
		return 10 * time.Second
	case Active:
		return 30 * time.Second
	case Idle:
		return 2 * time.Minute
	}
	return 0
}

// spare reports whether a connection that has been in the state for age may be
// closed to make way for a new one. One that is only between two requests of a
// busy client may not.
func (s State) spare(age time.Duration) bool {
	if s == Opened {
		return age >= 2*time.Second
	}
	return s != Active && age >= 2*sweepInterval
}

// sweepInterval is the unit in which a connection's age is counted. Deadlines would
// move several timers for each request, which costs more than making an ID and
// sending it. Counting sweeps costs a request one store.
const sweepInterval = 250 * time.Millisecond

// Conns limits the connections of a server, on all of its ports together. It
// closes those that stay too long in one state, and at the limit it closes the
// one that has been idle for longest to make way for a new one.
type Conns struct {
	slots chan struct{} // has an element for each open connection
	open  sync.Map      // of *Conn
}

// NewConns returns a limit of most connections. Their time runs while [Conns.Run] does.
func NewConns(most int) *Conns { return &Conns{slots: make(chan struct{}, most)} }

// Run enforces the timeouts until ctx ends.
func (cs *Conns) Run(ctx context.Context) {
	for tick := time.Tick(sweepInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			cs.sweep()
		}
	}
}

func (cs *Conns) sweep() {
	for key := range cs.open.Range {
		c := key.(*Conn)
		if state, age := unpack(c.status.Add(1)); state.timeout() > 0 && age > state.timeout() {
			_ = c.Close()
		}
	}
}

// makeWay closes the spare connection that has been idle for longest, if there is one.
func (cs *Conns) makeWay() {
	var (
		oldest  *Conn
		longest time.Duration
	)
	for key := range cs.open.Range {
		c := key.(*Conn)
		if state, age := unpack(c.status.Load()); state.spare(age) && age > longest {
			oldest, longest = c, age
		}
	}
	if oldest != nil {
		_ = oldest.Close()
	}
}

// Listener returns a listener whose connections count toward the limit. The
// server on it must report their states, through [ConnOf] or [TrackHTTP].
func (cs *Conns) Listener(inner net.Listener) net.Listener {
	closed := make(chan struct{})
	return &listener{Listener: inner, conns: cs, closed: closed, stop: sync.OnceFunc(func() { close(closed) })}
}

type listener struct {
	net.Listener
	conns  *Conns
	closed chan struct{}
	stop   func()
}

func (l *listener) Accept() (net.Conn, error) {
	inner, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	for slots := l.conns.slots; ; {
		if len(slots) == cap(slots) {
			l.conns.makeWay()
		}
		select {
		case slots <- struct{}{}:
			c := &Conn{Conn: inner, conns: l.conns}
			c.ctx, c.cancel = context.WithCancel(context.Background())
			l.conns.open.Store(c, nil)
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

// A Conn is a connection from [Conns.Listener].
type Conn struct {
	net.Conn
	conns  *Conns
	status atomic.Int64 // the state in the high half, and the sweeps since it began in the low
	ctx    context.Context
	cancel context.CancelFunc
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

// Enter starts the clock of a state.
func (c *Conn) Enter(s State) { c.status.Store(int64(s) << 32) }

// Context returns a context that ends when the connection is closed.
func (c *Conn) Context() context.Context { return c.ctx }

// Close closes the connection and frees its place.
func (c *Conn) Close() error {
	err := c.Conn.Close()
	if _, wasOpen := c.conns.open.LoadAndDelete(c); wasOpen {
		c.cancel()
		<-c.conns.slots
	}
	return err
}

// TrackHTTP is the ConnState of an HTTP/1 server on a [Conns.Listener].
func TrackHTTP(c net.Conn, state http.ConnState) {
	switch state {
	case http.StateActive:
		ConnOf(c).Enter(Active)
	case http.StateIdle:
		ConnOf(c).Enter(Idle)
	}
}
