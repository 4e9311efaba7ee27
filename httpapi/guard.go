package httpapi

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/service"
	"github.com/allot/allot/internal/wire"
)

// A guard decides whether to let a request in. To the service's access rules it adds
// the checks that only HTTP needs, which stop a page on another site from using the
// visitor's browser to call this server.
type guard struct {
	service *service.Service
	anyHost bool // the application checks the Host header itself
	hosts   []string
	origins http.CrossOriginProtection
}

func newGuard(s *service.Service, cfg Config) (*guard, error) {
	g := &guard{service: s, anyHost: cfg.Guarded}
	for _, host := range cfg.Hosts {
		name := hostname(strings.TrimSpace(host))
		if name == "" || strings.ContainsAny(host, "/*") {
			return nil, fmt.Errorf("%w: %q is not a host name; give one such as ids.example.com", allot.ErrInvalid, host)
		}
		g.hosts = append(g.hosts, name)
	}
	return g, nil
}

// admit returns the caller's grant if it includes need.
func (g *guard) admit(r *http.Request, need Scope) (*service.Grant, error) {
	access := g.service.Access()
	// Another site's page cannot make a browser send a bearer token, so a caller
	// who has one needs none of the other checks.
	if scheme, secret, _ := strings.Cut(header(r, "Authorization"), " "); access.HasTokens() && strings.EqualFold(scheme, "Bearer") {
		return access.WithToken(secret, need)
	}

	peer := service.Peer{Address: r.RemoteAddr, Proxied: header(r, "X-Forwarded-For") != "" || header(r, "Forwarded") != ""}
	switch grant, err := access.WithoutToken(peer, need, `send the header "Authorization: Bearer TOKEN"`); {
	case err != nil:
		return nil, err
	case !g.anyHost && !g.trustsHost(r.Host, access.LocalOnly()):
		return nil, fmt.Errorf("%w: the host name %.80q is not one of this server's; add it (--allow-host, or Config.Hosts), or use a token", wire.ErrForbidden, r.Host)
	case g.crossSite(r, need):
		return nil, fmt.Errorf("%w: the request may come from another site's page; call from a program, or use a token", wire.ErrForbidden)
	default:
		return grant, nil
	}
}

// privateSuffixes end names that nobody can register in the public DNS.
var privateSuffixes = []string{".internal", ".local", ".svc"}

// trustsHost reports whether host is a name that another site cannot point at this server.
func (g *guard) trustsHost(host string, localOnly bool) bool {
	name := hostname(host)
	if name == "localhost" || strings.HasSuffix(name, ".localhost") || slices.Contains(g.hosts, name) {
		return true
	}
	if !localOnly && (!strings.Contains(name, ".") || slices.ContainsFunc(privateSuffixes, func(s string) bool { return strings.HasSuffix(name, s) })) {
		return true
	}
	_, err := netip.ParseAddr(name)
	return err == nil
}

func hostname(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

// crossSite reports whether a request may have been made by another site's page.
func (g *guard) crossSite(r *http.Request, need Scope) bool {
	if header(r, "Sec-Fetch-Site") != "" || header(r, "Origin") != "" {
		// The standard check lets every GET through, and here a GET takes IDs.
		return g.origins.Check(&http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}) != nil
	}
	// Over plain HTTP to another machine, a browser sends neither of those headers with
	// a GET. The page cannot read the reply, but it must not use up IDs either. So a
	// browser is recognized by User-Agent and Accept-Language, which a page cannot remove.
	// Hutool, a Java client, sends both as a browser does, and is let in.
	agent := header(r, "User-Agent")
	browser := strings.HasPrefix(agent, "Mozilla/") && r.Header["Accept-Language"] != nil && !strings.HasSuffix(agent, " Hutool")
	return need == Draw && browser
}
