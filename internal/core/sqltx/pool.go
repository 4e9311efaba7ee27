package sqltx

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltext"
)

var errQueueTimeout = errors.New("the database did not answer earlier requests in time")

// A session is a connection with Allot's settings on it.
type session struct {
	conn     *sqlx.Conn
	prepared map[string]*sqlx.Stmt
	lastUsed time.Time
}

// close closes the connection for good: its settings must not reach the
// application through the pool.
func (s *session) close() {
	_ = s.conn.Raw(func(any) error { return driver.ErrBadConn })
}

// A pool takes connections from db and keeps them, instead of returning them after
// each transaction. The application's transactions may use all of db's connections
// while they wait for IDs, and a reservation that waited for one would deadlock.
type pool struct {
	db      *sqlx.DB
	dialect sqltext.Dialect
	setUp   []string      // run on each new connection
	slots   chan struct{} // a semaphore: it holds one value for each session in use

	mu             sync.Mutex // guards the fields below
	idle           []*session // most recently used last
	connectionLost bool       // a connection has died, and db's idle ones may have too
	closed         bool
}

func newPool(db *sql.DB, d sqltext.Dialect, size int, setUp []string) *pool {
	return &pool{db: sqlx.NewDb(db, string(d)), dialect: d, setUp: setUp, slots: make(chan struct{}, size)}
}

func (p *pool) acquireSlot(ctx context.Context, deadline time.Time) error {
	select {
	case p.slots <- struct{}{}:
		return nil // the usual case needs no timer
	default:
	}
	select {
	case p.slots <- struct{}{}:
		return nil
	case <-time.After(time.Until(deadline)):
		return errQueueTimeout
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *pool) releaseSlot() { <-p.slots }

// get returns an idle session, or opens one.
func (p *pool) get(ctx context.Context) (*session, error) {
	p.mu.Lock()
	// MySQL closes a connection that has been idle for IdleTimeout.
	for p.dialect == sqltext.MySQL && len(p.idle) > 0 && time.Since(p.idle[0].lastUsed) > sqltext.IdleTimeout-time.Second {
		p.idle[0].close()
		p.idle = p.idle[1:]
	}
	if n := len(p.idle); n > 0 {
		s := p.idle[n-1]
		p.idle = p.idle[:n-1]
		p.mu.Unlock()
		return s, nil
	}
	closed, tries := p.closed, 1
	if p.connectionLost {
		tries += p.db.Stats().Idle
	}
	p.mu.Unlock()
	if closed {
		return nil, allot.ErrClosed
	}
	s, err := p.connectAny(ctx, tries)
	p.mu.Lock()
	p.connectionLost = err != nil
	p.mu.Unlock()
	return s, explainFullPool(p.db.DB, err)
}

// connectAny tries n connections at once and keeps the first that answers. After a
// network fault, db may hold many dead idle connections, and trying them in turn
// would cost one timeout each.
func (p *pool) connectAny(ctx context.Context, n int) (*session, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type result struct {
		s   *session
		err error
	}
	results := make(chan result)
	done := make(chan struct{})
	defer close(done)
	for range n {
		go func() {
			s, err := p.connect(ctx, n > 1)
			select {
			case results <- result{s, err}:
			case <-done:
				if err == nil {
					s.close()
				}
			}
		}()
	}
	var r result
	for range n {
		if r = <-results; r.err == nil {
			break
		}
	}
	return r.s, r.err
}

// connect opens a session. With ping, it returns only once the server has answered on it.
func (p *pool) connect(ctx context.Context, ping bool) (*session, error) {
	conn, err := p.db.Connx(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{conn: conn, prepared: map[string]*sqlx.Stmt{}}
	setUp := p.setUp
	if ping && len(setUp) == 0 {
		setUp = []string{sqltext.Ping}
	}
	for _, statement := range setUp {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			s.close()
			return nil, err
		}
	}
	return s, nil
}

// put keeps a healthy session for the next transaction.
func (p *pool) put(s *session) {
	if len(s.prepared) > maxPrepared {
		for _, stmt := range s.prepared {
			_ = stmt.Close()
		}
		clear(s.prepared)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle) == cap(p.slots) {
		s.close()
		return
	}
	s.lastUsed = time.Now()
	p.idle = append(p.idle, s)
}

// discard closes a session that failed. It closes the idle ones too, since they are
// connected to the same server.
func (p *pool) discard(s *session) {
	p.mu.Lock()
	dead := append(p.idle, s) //nolint:gocritic // idle is replaced on the next line
	p.idle, p.connectionLost = nil, true
	p.mu.Unlock()
	for _, s := range dead {
		s.close()
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.idle {
		s.close()
	}
	p.idle, p.closed = nil, true
}

// explainFullPool adds the cause and the remedy to a timeout in waiting for a connection.
func explainFullPool(db *sql.DB, err error) error {
	if s := db.Stats(); errors.Is(err, context.DeadlineExceeded) && s.MaxOpenConnections > 0 && s.InUse >= s.MaxOpenConnections {
		return fmt.Errorf("%w: all %d connections of the application's pool are in use, perhaps by transactions that wait for IDs; allocator.Open gives Allot a pool of its own",
			err, s.MaxOpenConnections)
	}
	return err
}
