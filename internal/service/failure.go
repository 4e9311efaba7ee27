package service

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/wire"
)

// An ExplainedError is a server error that has a text which any caller may see.
type ExplainedError struct {
	Detail string // for the reply
	Err    error  // decides the status, and goes only to the log
}

func (e *ExplainedError) Error() string { return fmt.Sprintf("%s (%v)", e.Detail, e.Err) }
func (e *ExplainedError) Unwrap() error { return e.Err }

// Report returns what to tell the caller about a failed request, and logs the
// failure if an operator has to know of it. route and tag are for the log.
func (s *Service) Report(ctx context.Context, route, tag string, err error) wire.Problem {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		err = errors.Join(allot.ErrUnavailable, err)
	}
	p := wire.ProblemOf(err)
	serverFault := p.Status >= http.StatusInternalServerError && p.Status != http.StatusNotImplemented
	if (serverFault || errors.Is(err, allot.ErrExhausted)) && ctx.Err() == nil && s.failures.due(p.Type) {
		s.cfg.Logger.Error("allot: a request failed", "route", route, "tag", tag, "error", err)
	}
	if explained, ok := errors.AsType[*ExplainedError](err); ok {
		p.Detail = explained.Detail
	} else if serverFault && !errors.Is(err, allot.ErrOverBudget) {
		// Hide the cause: a driver's error can name the database's address and user.
		p.Detail = p.Title + ": the server's log has the cause"
	}
	return p
}

// A logLimiter keeps an outage from writing a log line for each request.
type logLimiter struct {
	mu   sync.Mutex
	last map[string]time.Time // by problem type
}

// due reports whether ten seconds have passed since a failure of this kind was logged.
func (l *logLimiter) due(kind string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.last[kind]) < 10*time.Second {
		return false
	}
	if l.last == nil {
		l.last = map[string]time.Time{}
	}
	l.last[kind] = time.Now()
	return true
}
