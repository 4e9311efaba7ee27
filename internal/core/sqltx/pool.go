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

var errQueue = errors.New("the database did not answer earlier requests in time")

// A session is a connection with Allot's settings on it.
type session struct {
	conn     *sqlx.Conn
	prepared map[string]*sqlx.Stmt
	used     time.Time
}

// end closes the connection for good: its settings must not reach the
// application through the pool.
func (s *session) end() {
	_ = s.conn.Raw(func(any) error { return driver.ErrBadConn })
}

// A pool keeps sessions out of db's own pool. An application's transactions may
// fill that while they wait for IDs, and a refill must not wait for them.
type pool struct {
	db      *sqlx.DB
	dialect sqltext.Dialect
	setUp   []string      // run on each new connection
	turns   chan struct{} // one token for each session in use

	mu      sync.Mutex // guards the fields below
	idle    []*session // most recently used last
	suspect bool       // a connection has died, and db's idle ones may have too
	closed  bool
}

func newPool(db *sql.DB, d sqltext.Dialect, size int, setUp []string) *pool {
	return &pool{db: sqlx.NewDb(db, string(d)), dialect: d, setUp: setUp, turns: make(chan struct{}, size)}
}

func (p *pool) enter(ctx context.Context, deadline time.Time) error {
	select {
	case p.turns <- struct{}{}:
		return nil // with no timer to set, as is usual
	default:
	}
	select {
	case p.turns <- struct{}{}:
		return nil
	case <-time.After(time.Until(deadline)):
		return errQueue
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *pool) leave() { <-p.turns }

func (p *pool) get(ctx context.Context) (*session, error) {
	p.mu.Lock()
	// MySQL is about to close these itself.
	for p.dialect == sqltext.MySQL && len(p.idle) > 0 && time.Since(p.idle[0].used) > sqltext.IdleTimeout-time.Second {
		p.idle[0].end()
		p.idle = p.idle[1:]
	}
	if n := len(p.idle); n > 0 {
		s := p.idle[n-1]
		p.idle = p.idle[:n-1]
		p.mu.Unlock()
		return s, nil
	}
	closed, tries := p.closed, 1
	if p.suspect {
		tries += p.db.Stats().Idle
	}
	p.mu.Unlock()
	if closed {
		return nil, allot.ErrClosed
	}
	s, err := p.connectAny(ctx, tries)
	p.mu.Lock()
	p.suspect = err != nil
	p.mu.Unlock()
	return s, explainFullPool(p.db.DB, err)
}

// connectAny tries n connections at once and keeps the first that answers, so
// that db's dead idle connections cost one timeout between them.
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
					s.end()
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

// connect opens a session. With prove, it returns only once the server has answered on it.
func (p *pool) connect(ctx context.Context, prove bool) (*session, error) {
	conn, err := p.db.Connx(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{conn: conn, prepared: map[string]*sqlx.Stmt{}}
	setUp := p.setUp
	if prove && len(setUp) == 0 {
		setUp = []string{sqltext.Ping}
	}
	for _, statement := range setUp {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			s.end()
			return nil, err
		}
	}
	return s, nil
}

func (p *pool) put(s *session) {
	if len(s.prepared) > maxPrepared {
		for _, stmt := range s.prepared {
			_ = stmt.Close()
		}
		clear(s.prepared)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle) == cap(p.turns) {
		s.end()
		return
	}
	s.used = time.Now()
	p.idle = append(p.idle, s)
}

// drop ends a session that failed, and the idle ones that lead to the same place.
func (p *pool) drop(s *session) {
	p.mu.Lock()
	dead := append(p.idle, s) //nolint:gocritic // idle is replaced on the next line
	p.idle, p.suspect = nil, true
	p.mu.Unlock()
	for _, s := range dead {
		s.end()
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.idle {
		s.end()
	}
	p.idle, p.closed = nil, true
}

func explainFullPool(db *sql.DB, err error) error {
	if s := db.Stats(); errors.Is(err, context.DeadlineExceeded) && s.MaxOpenConnections > 0 && s.InUse >= s.MaxOpenConnections {
		return fmt.Errorf("%w: all %d connections of the application's pool are in use, perhaps by transactions that wait for IDs; allocator.Open gives Allot a pool of its own",
			err, s.MaxOpenConnections)
	}
	return err
}
