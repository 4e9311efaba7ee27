// Package resp hands out IDs over the Redis protocol, RESP, so that any Redis
// client can take them with INCR and INCRBY. It is behind `allot serve --resp`.
//
// Package redcon parses the commands and encodes the replies. Its own server is
// not used: that reads commands of any size, carries on after the first line of an
// HTTP request, and cannot finish the commands in progress when it is closed.
package resp

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/allot/allot/internal/connlimit"
	"github.com/allot/allot/internal/service"
)

// A Server answers Redis clients.
type Server struct {
	service   *service.Service
	log       *slog.Logger
	listener  net.Listener
	commands  *prometheus.CounterVec
	succeeded prometheus.Counter

	mu       sync.Mutex // guards the fields below
	conns    map[net.Conn]struct{}
	stopping bool
	sessions sync.WaitGroup
}

// NewCommandCounter returns the metric that servers count their commands in.
func NewCommandCounter() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "allot_resp_commands_total", Help: "Commands of the Redis protocol answered, by result.",
	}, []string{"result"})
}

// New returns a server on a listener from a [connlimit.Limiter], which may have TLS
// over it. commands comes from [NewCommandCounter]. log gets the errors of accepting.
func New(s *service.Service, listener net.Listener, commands *prometheus.CounterVec, log *slog.Logger) *Server {
	return &Server{
		service: s, log: log, listener: listener,
		commands: commands, succeeded: commands.WithLabelValues("ok"), conns: map[net.Conn]struct{}{},
	}
}

// Serve accepts connections until the listener is closed.
func (s *Server) Serve() {
	for {
		conn, err := s.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // most likely, the process is out of file descriptors
			s.log.Warn("allot: cannot accept a connection", "error", err)
			time.Sleep(time.Second)
		default:
			s.start(conn)
		}
	}
}

func (s *Server) start(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping {
		_ = connlimit.ConnOf(conn).Close()
		return
	}
	s.conns[conn] = struct{}{}
	s.sessions.Go(func() {
		s.serveConn(conn)
		_ = conn.Close()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, conn)
	})
}

// serveConn reads as many commands as have arrived, and sends their replies in one
// write, until the connection ends.
func (s *Server) serveConn(conn net.Conn) {
	tracked := connlimit.ConnOf(conn)
	if secure, ok := conn.(*tls.Conn); ok && secure.Handshake() != nil {
		return
	}
	c := newSession(tracked.Context(), s, conn.RemoteAddr().String())
	state := connlimit.Opened
	for {
		// A timeout restarts only when the state changes. So a client cannot keep its
		// connection by sending a command byte by byte, or commands without a token.
		if next := c.state(); next != state {
			state = next
			tracked.Enter(state)
		}
		n, err := conn.Read(c.input.space())
		if n == 0 && err != nil {
			return
		}
		if state == connlimit.IdleRedis {
			state = connlimit.Active
			tracked.Enter(state)
		}
		if replies := c.receive(n); len(replies) > 0 {
			if _, err := conn.Write(replies); err != nil || c.closing {
				return
			}
			if state == connlimit.Active {
				tracked.Enter(state) // a long pipeline is making progress
			}
		}
	}
}

// Shutdown closes the listener, and each connection once the commands that have
// been read from it are answered. When ctx ends it cuts off the rest, and returns
// the context's error.
func (s *Server) Shutdown(ctx context.Context) error {
	_ = s.listener.Close()
	s.each(func(c *connlimit.Conn) error { return c.SetReadDeadline(time.Now()) })
	cancel := context.AfterFunc(ctx, func() { s.each((*connlimit.Conn).Close) })
	s.sessions.Wait()
	if cancel() {
		return nil
	}
	return ctx.Err()
}

// each stops new sessions from starting, and calls f with every connection.
func (s *Server) each(f func(*connlimit.Conn) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopping = true
	for conn := range s.conns {
		_ = f(connlimit.ConnOf(conn))
	}
}
