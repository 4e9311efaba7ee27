package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/wire"
)

// A grant is what a caller may do.
type grant struct {
	digest [sha256.Size]byte // of its token
	scopes Scope
	tags   map[string]bool // empty for all
}

func (g *grant) reaches(tag string) bool { return len(g.tags) == 0 || g.tags[tag] }

func (g *grant) check(tag string) error {
	if !g.reaches(tag) {
		return fmt.Errorf("%w: the token is limited to other tags than %.64q", wire.ErrForbidden, tag)
	}
	return nil
}

// A guard decides who is let in.
type guard struct {
	tokens    []grant
	anonymous grant // what a caller without a token may do
	localOnly bool  // whether such a caller must be on this machine
	anyHost   bool
	hosts     []string
	origins   http.CrossOriginProtection
}

func newGuard(cfg Config) (*guard, error) {
	g := new(guard)
	switch {
	case cfg.Guarded && (cfg.OpenIDs || len(cfg.Tokens) > 0):
		return nil, fmt.Errorf("%w: Guarded lets every request do everything; leave out Tokens and OpenIDs, or Guarded", allot.ErrInvalid)
	case cfg.Guarded:
		g.anonymous.scopes, g.anyHost = everything, true
	case cfg.OpenIDs:
		g.anonymous.scopes = Draw
	case len(cfg.Tokens) == 0:
		g.anonymous.scopes, g.localOnly = everything, true
	}
	for _, host := range cfg.Hosts {
		name := hostname(strings.TrimSpace(host))
		if name == "" || strings.ContainsAny(host, "/*") {
			return nil, fmt.Errorf("%w: %q is not a host name; give one such as ids.example.com", allot.ErrInvalid, host)
		}
		g.hosts = append(g.hosts, name)
	}
	for i, t := range cfg.Tokens {
		granted, err := grantOf(t)
		if err == nil && g.find(t.Secret) != nil {
			err = fmt.Errorf("%w: its secret is listed twice; list it once, with all its scopes", allot.ErrInvalid)
		}
		if err != nil {
			return nil, fmt.Errorf("token %d: %w", i+1, err)
		}
		g.tokens = append(g.tokens, granted)
	}
	return g, nil
}

func grantOf(t Token) (grant, error) {
	g := grant{digest: sha256.Sum256([]byte(t.Secret)), scopes: t.Scopes & everything, tags: map[string]bool{}}
	if g.scopes == 0 {
		return g, fmt.Errorf("%w: it has no scope; give some of %v", allot.ErrInvalid, everything)
	}
	if g.scopes&Admin != 0 {
		g.scopes |= Read
	}
	for _, tag := range t.Tags {
		g.tags[tag] = true
	}
	return g, wire.CheckSecret(t.Secret)
}

// find compares digests, all of them, so that its time tells nothing of a secret.
func (g *guard) find(secret string) (found *grant) {
	var buf [256]byte
	digest := sha256.Sum256(append(buf[:0], secret...))
	for i := range g.tokens {
		if subtle.ConstantTimeCompare(digest[:], g.tokens[i].digest[:]) == 1 {
			found = &g.tokens[i]
		}
	}
	return found
}

// admit returns the caller's grant if it includes need.
func (g *guard) admit(r *http.Request, need Scope) (*grant, error) {
	// Another site's page cannot make a browser send a bearer token, so a caller
	// who has one needs none of the other checks.
	if scheme, secret, _ := strings.Cut(header(r, "Authorization"), " "); len(g.tokens) > 0 && strings.EqualFold(scheme, "Bearer") {
		caller := g.find(strings.TrimSpace(secret))
		if caller == nil {
			return nil, fmt.Errorf("%w: the token is not one of this server's", wire.ErrNoToken)
		}
		if caller.scopes&need == 0 {
			return nil, fmt.Errorf("%w: this route needs a token with the scope %v", wire.ErrForbidden, need)
		}
		return caller, nil
	}

	switch {
	case g.anonymous.scopes&need == 0:
		return nil, fmt.Errorf(`%w: send the header "Authorization: Bearer TOKEN", with a token that has the scope %v`, wire.ErrNoToken, need)
	case g.localOnly && !local(r):
		return nil, fmt.Errorf("%w: without tokens this server answers only its own machine, and no proxy; give it tokens (--tokens, or Config.Tokens)", wire.ErrForbidden)
	case !g.anyHost && !g.knows(r.Host):
		return nil, fmt.Errorf("%w: the host name %.80q is not one of this server's; add it (--allow-host, or Config.Hosts), or use a token", wire.ErrForbidden, r.Host)
	case g.crossSite(r, need):
		return nil, fmt.Errorf("%w: the request may come from another site's page; call from a program, or use a token", wire.ErrForbidden)
	}
	return &g.anonymous, nil
}

func local(r *http.Request) bool {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	return err == nil && peer.Addr().Unmap().IsLoopback() && header(r, "X-Forwarded-For") == "" && header(r, "Forwarded") == ""
}

// privateSuffixes end names that nobody can register in the public DNS.
var privateSuffixes = []string{".internal", ".local", ".svc"}

// knows reports whether host is a name that another site cannot point at this server.
func (g *guard) knows(host string) bool {
	name := hostname(host)
	if name == "localhost" || strings.HasSuffix(name, ".localhost") || slices.Contains(g.hosts, name) {
		return true
	}
	if !g.localOnly && (!strings.Contains(name, ".") || slices.ContainsFunc(privateSuffixes, func(s string) bool { return strings.HasSuffix(name, s) })) {
		return true
	}
	_, err := netip.ParseAddr(name)
	return err == nil
}

func hostname(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

func (g *guard) crossSite(r *http.Request, need Scope) bool {
	if header(r, "Sec-Fetch-Site") != "" || header(r, "Origin") != "" {
		// The standard check lets every GET through, and here a GET draws IDs.
		return g.origins.Check(&http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}) != nil
	}
	// Over plain HTTP to another machine, a browser sends neither header with a
	// GET. The page cannot read the reply, but must not use up IDs either, and it
	// cannot remove these two headers. Hutool, a Java client, sends both too.
	agent := header(r, "User-Agent")
	return need == Draw && strings.HasPrefix(agent, "Mozilla/") && r.Header["Accept-Language"] != nil && !strings.HasSuffix(agent, " Hutool")
}
