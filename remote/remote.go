// Package remote leases segments from `allot serve`, for Go programs that hold
// no database credentials. Put package dualbuffer over a [Source], and IDs come
// from memory as they do with package allocator.
//
// A segment cannot be handed back, so what a process has not issued when it ends
// is a gap. Nor does a process hear of `allot tag advance`: it issues what it
// holds first.
package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/wire"
)

const maxReply = 16 << 10

// Config tunes a [Source]. The zero value works.
type Config struct {
	// Token is a secret with the scope lease, if the servers have tokens.
	Token string

	// Timeout is how long one server gets before the next is asked. Default: 5 seconds.
	Timeout time.Duration

	// Transport makes the requests, and holds any TLS settings. Default:
	// [http.DefaultTransport].
	Transport http.RoundTripper
}

// A Source is an [allot.Source] over one or more servers that share a database.
// It stays with one server until that fails. It is safe for concurrent use.
type Source struct {
	servers []string
	current atomic.Int64 // the index of the server to ask first
	timeout time.Duration
	client  http.Client
	sign    func(http.Header) // a function, so that printing a Source shows no token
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
		timeout: cmp.Or(cfg.Timeout, 5*time.Second),
		sign:    func(http.Header) {},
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
		s.sign = func(h http.Header) { h.Set("Authorization", "Bearer "+token) }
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
// If no server gives a segment or a verdict on the tag, the error wraps
// [allot.ErrUnavailable]; if all refuse the token, [allot.ErrInvalid].
func (s *Source) Reserve(ctx context.Context, tag string, want int64) (allot.Segment, error) {
	if tag == "" {
		return allot.Segment{}, fmt.Errorf("%w: %w: the tag is empty", allot.ErrUnknownTag, allot.ErrInvalid)
	}
	var failures []string
	outcome := allot.ErrInvalid
	first := s.current.Load()
	for i := range int64(len(s.servers)) {
		at := (first + i) % int64(len(s.servers))
		seg, err := s.ask(ctx, s.servers[at], tag, want)
		if err == nil || verdict(err) {
			return seg, err
		}
		// Moving on now spares the next call this server, even if this call is cancelled.
		s.current.CompareAndSwap(at, (at+1)%int64(len(s.servers)))
		if ctx.Err() != nil {
			return allot.Segment{}, fmt.Errorf("%w: %w", allot.ErrUnavailable, ctx.Err())
		}
		if !errors.Is(err, wire.ErrNoToken) && !errors.Is(err, wire.ErrForbidden) {
			outcome = allot.ErrUnavailable
		}
		failures = append(failures, s.servers[at]+": "+err.Error())
	}
	return allot.Segment{}, fmt.Errorf("%w: no server gave a segment of tag %.64q: %s", outcome, tag, strings.Join(failures, "; "))
}

// verdict reports whether err is the database's answer, which every server would repeat.
func verdict(err error) bool {
	return errors.Is(err, allot.ErrUnknownTag) || errors.Is(err, allot.ErrExhausted) || errors.Is(err, allot.ErrInvalid) ||
		errors.Is(err, allot.ErrUnsafe) || errors.Is(err, allot.ErrSchema)
}

func (s *Source) ask(ctx context.Context, server, tag string, want int64) (allot.Segment, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	// Dots are escaped too, or the tag ".." would be a step up the path.
	target := server + "/v1/segments/" + strings.ReplaceAll(url.PathEscape(tag), ".", "%2E") + "?want=" + strconv.FormatInt(max(want, 0), 10)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target, nil)
	if err != nil {
		return allot.Segment{}, err
	}
	s.sign(req.Header)
	resp, err := s.client.Do(req)
	if err != nil {
		return allot.Segment{}, cmp.Or(errors.Unwrap(err), err) // without the URL, which Reserve adds
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxReply))
	if err != nil {
		return allot.Segment{}, err
	}
	return parse(resp.StatusCode, body, tag)
}

// parse trusts only what an Allot server would say: a proxy's 404 is not an
// unknown tag, and its "200 OK" is not a segment.
func parse(status int, body []byte, tag string) (allot.Segment, error) {
	var (
		seg     wire.Segment
		problem wire.Problem
	)
	if status == http.StatusOK && json.Unmarshal(body, &seg) == nil &&
		seg.Tag == tag && seg.First > 0 && seg.Last >= seg.First && seg.Step > 0 && seg.MaxStep >= seg.Step {
		return allot.Segment{First: seg.First, Last: seg.Last, Step: seg.Step, MaxStep: seg.MaxStep}, nil
	}
	if status != http.StatusOK && json.Unmarshal(body, &problem) == nil {
		if err := problem.Err(); err != nil {
			return allot.Segment{}, err
		}
	}
	return allot.Segment{}, fmt.Errorf("status %d, with no segment in the reply", status)
}
