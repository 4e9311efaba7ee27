// Package remote takes segments from `allot serve`, for Go programs that hold
// no database credentials. Put package dualbuffer over a [Source], and IDs come
// from memory as they do with package allocator.
//
// A segment cannot be handed back, so what a process has not issued when it ends
// is a gap. The pool learns of `allot tag advance`, and of a repaired counter,
// within about four seconds, and drops the IDs that these rule out.
package remote

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/wire"
)

// Config tunes a [Source]. The zero value works.
type Config struct {
	// Token is a secret with the scope lease, if the servers have tokens.
	Token string

	// Timeout is how long one server gets before the next is asked. Default: 5 seconds.
	Timeout time.Duration

	// Transport makes the requests, and holds any TLS settings. Default:
	// [http.DefaultTransport].
	Transport http.RoundTripper

	// Logger gets a warning when a server stops answering [Source.Watch]. Default: [slog.Default].
	Logger *slog.Logger
}

// A Source is an [allot.Source] over one or more servers that share a database.
// It stays with one server until that fails. It is safe for concurrent use.
type Source struct {
	servers   []string
	current   atomic.Int64 // the index of the server to ask first
	timeout   time.Duration
	client    http.Client
	authorize func(http.Header) // a function, so that printing a Source shows no token
	log       *slog.Logger

	mu      sync.Mutex
	highest map[string]int64 // the last ID that Reserve has returned of each tag
}

var _ allot.Source = (*Source)(nil)

// New returns a source for servers such as "http://ids-1:8080", with the path
// that the API is mounted under, if any. It does no I/O, and its errors wrap
// [allot.ErrInvalid].
func New(servers []string, cfg Config) (*Source, error) {
	switch {
	case len(servers) == 0:
		return nil, fmt.Errorf(`%w: no server is given; list one such as "http://ids:8080"`, allot.ErrInvalid)
	case cfg.Timeout < 0:
		return nil, fmt.Errorf("%w: Timeout is %v; give a positive duration", allot.ErrInvalid, cfg.Timeout)
	}
	s := &Source{
		timeout:   cmp.Or(cfg.Timeout, 5*time.Second),
		authorize: func(http.Header) {},
		log:       cmp.Or(cfg.Logger, slog.Default()),
		highest:   map[string]int64{},
		client: http.Client{
			Transport: cfg.Transport,
			// A redirect could lead to another database's counters.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	if token := strings.TrimSpace(cfg.Token); token != "" {
		if err := wire.CheckSecret(token); err != nil {
			return nil, err
		}
		s.authorize = func(h http.Header) { h.Set("Authorization", "Bearer "+token) }
	}
	for i, server := range servers {
		// The text is not echoed: it may hold a password.
		u, err := url.Parse(strings.TrimSpace(server))
		if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || u.User != nil || strings.ContainsAny(server, "?#,") {
			return nil, fmt.Errorf(`%w: server %d is not one URL such as "http://ids:8080", with no user or query; a token goes in Config.Token`, allot.ErrInvalid, i+1)
		}
		s.servers = append(s.servers, strings.TrimRight(u.String(), "/"))
	}
	return s, nil
}

// Reserve implements [allot.Source]. It asks each server at most once. That is
// safe after any failure, since a segment whose reply was lost is only a gap.
//
// If no server gives a segment or a final error (see [allot.IsFinal]), the error wraps
// [allot.ErrUnavailable]; if all refuse the token, [allot.ErrInvalid].
func (s *Source) Reserve(ctx context.Context, tag string, want int64) (allot.Segment, error) {
	if tag == "" {
		return allot.Segment{}, fmt.Errorf("%w: %w: the tag is empty", allot.ErrUnknownTag, allot.ErrInvalid)
	}
	var failures []string
	outcome := allot.ErrInvalid
	first := s.current.Load()
	for i := range int64(len(s.servers)) {
		index := (first + i) % int64(len(s.servers))
		seg, err := s.requestSegment(ctx, s.servers[index], tag, want)
		if err == nil || allot.IsFinal(err) {
			return seg, err
		}
		// Move to the next server now, so that the next call skips this one even if this
		// call is cancelled.
		s.current.CompareAndSwap(index, (index+1)%int64(len(s.servers)))
		if ctx.Err() != nil {
			return allot.Segment{}, fmt.Errorf("%w: %w", allot.ErrUnavailable, ctx.Err())
		}
		if !errors.Is(err, wire.ErrNoToken) && !errors.Is(err, wire.ErrForbidden) {
			outcome = allot.ErrUnavailable
		}
		failures = append(failures, s.servers[index]+": "+err.Error())
	}
	return allot.Segment{}, fmt.Errorf("%w: no server gave a segment of tag %.64q: %s", outcome, tag, strings.Join(failures, "; "))
}

// requestSegment takes a segment from one server. Each server holds IDs of its own, so the
// request says which IDs would be too low.
func (s *Source) requestSegment(ctx context.Context, server, tag string, want int64) (allot.Segment, error) {
	s.mu.Lock()
	request := fmt.Appendf(nil, `{"above":"%d"}`, s.highest[tag])
	s.mu.Unlock()
	// Dots are escaped too, or the tag ".." would be a step up the path.
	target := server + "/v1/segments/" + strings.ReplaceAll(url.PathEscape(tag), ".", "%2E") + "?want=" + strconv.FormatInt(max(want, 0), 10)
	reply, err := s.post(ctx, target, request)
	if err != nil {
		return allot.Segment{}, err
	}
	// A proxy's "200 OK" is not a segment.
	var seg wire.Segment
	if json.Unmarshal(reply, &seg) != nil || seg.Tag != tag || seg.First < 1 || seg.Last < seg.First || seg.Step < 1 || seg.MaxStep < seg.Step {
		return allot.Segment{}, errors.New("the reply holds no segment")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.highest[tag] = max(s.highest[tag], seg.Last)
	return allot.Segment{First: seg.First, Last: seg.Last, Step: seg.Step, MaxStep: seg.MaxStep}, nil
}

// post sends JSON, and returns the body of a reply with status 200. It trusts only
// the errors that an Allot server would send: a proxy's 404 is not an unknown tag.
func (s *Source) post(ctx context.Context, target string, request []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(request))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	s.authorize(req.Header)
	resp, err := s.client.Do(req)
	if err != nil {
		return nil, cmp.Or(errors.Unwrap(err), err) // without the URL, which the caller adds
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, wire.MaxFloorsBytes)) // no valid reply is longer
	if err != nil || resp.StatusCode == http.StatusOK {
		return body, err
	}
	var problem wire.Problem
	if json.Unmarshal(body, &problem) == nil && problem.Err() != nil {
		return nil, problem.Err()
	}
	return nil, fmt.Errorf("status %d, with no error of Allot's in the reply", resp.StatusCode)
}
