package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/wire"
)

const maxBody = 4 << 10

// A query is a raw query string. Scanning it is cheaper than [url.Values], and
// does not drop what is malformed.
type query string

// only refuses a parameter that is repeated or not among names: a misspelt
// "mode" must not quietly give IDs that are out of order.
func (q query) only(names []string) error {
	var seen uint
	for pair := range strings.SplitSeq(string(q), "&") {
		if pair == "" {
			continue
		}
		name, _, _ := strings.Cut(pair, "=")
		i := slices.IndexFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
		switch {
		case i < 0:
			// The name is not echoed: it might be a token.
			return fmt.Errorf("%w: unknown query parameter; this route takes %q", allot.ErrInvalid, names)
		case seen&(1<<i) != 0:
			return fmt.Errorf("%w: %s is given twice", allot.ErrInvalid, names[i])
		}
		seen |= 1 << i
	}
	return nil
}

// get returns a parameter, less the spaces around it.
func (q query) get(name string) (value string, given bool) {
	if q == "" {
		return "", false
	}
	for pair := range strings.SplitSeq(string(q), "&") {
		if key, value, _ := strings.Cut(pair, "="); strings.EqualFold(key, name) {
			if plain, err := url.QueryUnescape(value); err == nil {
				value = plain
			}
			return strings.TrimSpace(value), true
		}
	}
	return "", false
}

// number returns a parameter from least to most, or fallback if it is absent.
func (q query) number(name string, fallback, least, most int64) (int64, error) {
	if text, given := q.get(name); given {
		return parseNumber(name, text, least, most)
	}
	return fallback, nil
}

// choice returns a parameter that is one of words, or the first if it is absent.
func (q query) choice(name string, words ...string) (string, error) {
	text, given := q.get(name)
	for _, word := range words {
		if !given || strings.EqualFold(word, text) {
			return word, nil
		}
	}
	return "", fmt.Errorf("%w: %s is %.24q; give one of %s", allot.ErrInvalid, name, text, strings.Join(words, ", "))
}

func parseNumber(name, text string, least, most int64) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%w: %s is %.24q; give a whole number from %d to %d", allot.ErrInvalid, name, text, least, most)
	}
	return n, nil
}

// plain reports whether the caller asks for text. Libraries that accept JSON
// and text alike get JSON.
func (c call) plain() (bool, error) {
	if _, given := c.query.get("format"); given {
		format, err := c.query.choice("format", "json", "text")
		return format == "text", err
	}
	accept := strings.ToLower(header(c.r, "Accept"))
	return strings.Contains(accept, "text/plain") && !strings.Contains(accept, "application/json"), nil
}

// header is [http.Header.Get] for a name that is canonical already.
func header(r *http.Request, name string) string {
	if values := r.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// An integer is a JSON number, or a string that holds one.
type integer int64

func (n *integer) UnmarshalJSON(text []byte) error {
	v, err := strconv.ParseInt(strings.Trim(string(text), `" `), 10, 64)
	if err != nil {
		return fmt.Errorf("%.24s is not a whole number below 2^63", text)
	}
	*n = integer(v)
	return nil
}

// readJSON reads the body as JSON whatever its Content-Type, which curl gets wrong.
func readJSON[T any](c call, maxBytes int64) (value T, err error) {
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, maxBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return value, fmt.Errorf("%w: the most is %d bytes", wire.ErrTooLarge, maxBytes)
	}
	dec := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\uFEFF"))))
	dec.DisallowUnknownFields()
	if err == nil {
		err = dec.Decode(&value)
	}
	if err == nil && dec.More() {
		err = errors.New("more follows the first value")
	}
	if err != nil {
		return value, fmt.Errorf("%w: the body must be one JSON object, as /openapi.yaml describes: %w", allot.ErrInvalid, err)
	}
	return value, nil
}
