package httpapi

import (
	"encoding/csv"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/service"
	"github.com/allot/allot/internal/wire"
)

// A Scope is a set of things that a token may do. Combine them with |. Its String
// method returns the names that [ParseTokens] reads.
type Scope = service.Scope

const (
	// Draw takes new IDs of any scheme, and decodes Snowflake IDs.
	Draw = service.Draw
	// Lease takes whole segments, as package remote does.
	Lease = service.Lease
	// Decode turns any ID into its opaque form, and back.
	Decode = service.Decode
	// Read sees the tags, the dashboard and the metrics.
	Read = service.Read
	// Admin creates and changes tags, and includes Read.
	Admin = service.Admin
)

// A Token is a secret that callers send as "Authorization: Bearer SECRET".
// Printing or logging it does not show the secret.
type Token struct {
	// Secret has 16 to 256 letters, digits or -._~+/= characters.
	Secret string `json:"-"`
	Scopes Scope
	// Tags, if any, are the only tags that the token reaches.
	Tags []string
}

// Format implements [fmt.Formatter].
func (t Token) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "token(%v %q)", t.Scopes, t.Tags) }

// SetTokens replaces the handler's tokens while it runs. It refuses an empty list,
// which would open the server to every local program. After an error, which wraps
// [allot.ErrInvalid], the old tokens stay.
func (h *Handler) SetTokens(tokens []Token) error { return h.service.SetTokens(serviceTokens(tokens)) }

func serviceTokens(tokens []Token) []service.Token {
	converted := make([]service.Token, len(tokens))
	for i, t := range tokens {
		converted[i] = service.Token(t)
	}
	return converted
}

// ParseTokens reads one token a line: its secret, its scopes and, if it is
// limited to some, its tags. Blank lines and lines that start with # are skipped.
//
//	5f1c…  draw,lease  order,"a tag, with a comma"
//	9b07…  admin
//
// Its errors wrap [allot.ErrInvalid] and never quote text, which holds secrets.
func ParseTokens(text string) ([]Token, error) {
	var tokens []Token
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, "\uFEFF"))
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		t, err := parseToken(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		tokens = append(tokens, t)
	}
	return tokens, nil
}

func parseToken(line string) (t Token, err error) {
	t.Secret, line = cutWord(line)
	if err := wire.CheckSecret(t.Secret); err != nil {
		return t, err
	}
	// The scopes may have a space after each comma, as in "draw, lease".
	for more := true; more; {
		var names string
		names, line = cutWord(line)
		names, more = strings.CutSuffix(names, ",")
		for name := range strings.SplitSeq(names, ",") {
			scope := service.ScopeNamed(name)
			if scope == 0 {
				return t, fmt.Errorf("%w: the secret must be followed by a space and its scopes, from %v", allot.ErrInvalid, service.Everything)
			}
			t.Scopes |= scope
		}
	}
	tags := csv.NewReader(strings.NewReader(line))
	tags.TrimLeadingSpace = true
	if t.Tags, err = tags.Read(); err != nil && err != io.EOF {
		return t, fmt.Errorf("%w: separate the tags with commas, and quote one that has a comma or a quote as in CSV", allot.ErrInvalid)
	}
	for i, tag := range t.Tags {
		t.Tags[i] = strings.TrimSpace(tag)
	}
	return t, nil
}

// cutWord splits s at its first run of spaces.
func cutWord(s string) (word, rest string) {
	if i := strings.IndexFunc(s, unicode.IsSpace); i >= 0 {
		return s[:i], strings.TrimSpace(s[i:])
	}
	return s, ""
}
