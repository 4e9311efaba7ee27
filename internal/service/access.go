package service

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/wire"
)

// A Token has the fields of httpapi.Token.
type Token struct {
	Secret string
	Scopes Scope
	Tags   []string
}

// A Grant is what a caller may do.
type Grant struct {
	digest [sha256.Size]byte // of its token
	scopes Scope
	tags   map[string]bool // empty if the grant is for every tag
}

// Has reports whether the grant includes a scope.
func (g *Grant) Has(scope Scope) bool { return g.scopes&scope != 0 }

// Limited reports whether the grant is for some tags only.
func (g *Grant) Limited() bool { return len(g.tags) > 0 }

// Reaches reports whether the grant is for a tag.
func (g *Grant) Reaches(tag string) bool { return !g.Limited() || g.tags[tag] }

// Tags returns the tags that a limited grant is for, sorted.
func (g *Grant) Tags() []string { return slices.Sorted(maps.Keys(g.tags)) }

// Check refuses a tag that the grant does not reach.
func (g *Grant) Check(tag string) error {
	if !g.Reaches(tag) {
		return fmt.Errorf("%w: the token is limited to other tags than %.64q", wire.ErrForbidden, tag)
	}
	return nil
}

// Access holds the rules for who may do what. It is immutable: SetTokens makes a new one.
type Access struct {
	tokens    []Grant
	anonymous Grant // what a caller without a token may do
	localOnly bool  // whether such a caller must be on this machine
}

// Access returns the rules that hold now.
func (s *Service) Access() *Access { return s.access.Load() }

// SetTokens replaces the tokens. After an error the old ones stay.
func (s *Service) SetTokens(tokens []Token) error {
	if len(tokens) == 0 {
		return fmt.Errorf("%w: without tokens the server would let every local program in; give at least one", allot.ErrInvalid)
	}
	cfg := s.cfg
	cfg.Tokens = tokens
	access, err := newAccess(cfg)
	if err == nil {
		s.access.Store(access)
	}
	return err
}

func newAccess(cfg Config) (*Access, error) {
	a := new(Access)
	switch {
	case cfg.Guarded && (cfg.OpenIDs || len(cfg.Tokens) > 0):
		return nil, fmt.Errorf("%w: Guarded lets every request do everything; leave out Tokens and OpenIDs, or Guarded", allot.ErrInvalid)
	case cfg.Guarded:
		a.anonymous.scopes = Everything
	case cfg.OpenIDs:
		a.anonymous.scopes = Draw
	case len(cfg.Tokens) == 0:
		a.anonymous.scopes, a.localOnly = Everything, true
	}
	for i, t := range cfg.Tokens {
		grant, err := grantOf(t)
		if err == nil && a.find(t.Secret) != nil {
			err = fmt.Errorf("%w: its secret is listed twice; list it once, with all its scopes", allot.ErrInvalid)
		}
		if err != nil {
			return nil, fmt.Errorf("token %d: %w", i+1, err)
		}
		a.tokens = append(a.tokens, grant)
	}
	return a, nil
}

func grantOf(t Token) (Grant, error) {
	g := Grant{digest: sha256.Sum256([]byte(t.Secret)), scopes: t.Scopes & Everything, tags: map[string]bool{}}
	if g.scopes == 0 {
		return g, fmt.Errorf("%w: it has no scope; give some of %v", allot.ErrInvalid, Everything)
	}
	if g.Has(Admin) {
		g.scopes |= Read
	}
	for _, tag := range t.Tags {
		g.tags[tag] = true
	}
	return g, wire.CheckSecret(t.Secret)
}

// find returns the grant of a secret, or nil. It compares the secret's digest with
// that of every token, so the time that it takes reveals nothing about them.
func (a *Access) find(secret string) (found *Grant) {
	var buf [256]byte // holds the longest secret, and saves an allocation
	digest := sha256.Sum256(append(buf[:0], secret...))
	for i := range a.tokens {
		if subtle.ConstantTimeCompare(digest[:], a.tokens[i].digest[:]) == 1 {
			found = &a.tokens[i]
		}
	}
	return found
}

// HasTokens reports whether the server has tokens. One that has none ignores any
// that a caller sends.
func (a *Access) HasTokens() bool { return len(a.tokens) > 0 }

// LocalOnly reports whether only programs on this machine are let in.
func (a *Access) LocalOnly() bool { return a.localOnly }

// WithToken returns the grant of a token, if that includes need.
func (a *Access) WithToken(secret string, need Scope) (*Grant, error) {
	switch grant := a.find(strings.TrimSpace(secret)); {
	case grant == nil:
		return nil, fmt.Errorf("%w: the token is not one of this server's", wire.ErrNoToken)
	case !grant.Has(need):
		return nil, fmt.Errorf("%w: this needs a token with the scope %v", wire.ErrForbidden, need)
	default:
		return grant, nil
	}
}

// A Peer is where a caller without a token comes from.
type Peer struct {
	Address string // IP:port
	Proxied bool
}

// WithoutToken returns the grant of a caller who has no token, if that includes
// need. howToSend tells the caller how its protocol carries a token.
func (a *Access) WithoutToken(peer Peer, need Scope, howToSend string) (*Grant, error) {
	if !a.anonymous.Has(need) {
		return nil, fmt.Errorf("%w: %s, with a token that has the scope %v", wire.ErrNoToken, howToSend, need)
	}
	if a.localOnly && !peer.local() {
		return nil, fmt.Errorf("%w: without tokens this server answers only its own machine, and no proxy; give it tokens (--tokens, or Config.Tokens)", wire.ErrForbidden)
	}
	return &a.anonymous, nil
}

func (p Peer) local() bool {
	address, err := netip.ParseAddrPort(p.Address)
	return err == nil && address.Addr().Unmap().IsLoopback() && !p.Proxied
}
