package httpapi

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/allot/allot"
)

// A query holds a request's parameters, under the names that its route gives them.
type query map[string]string

// parseQuery reads the parameters that the endpoint takes, in any case. It refuses
// any other, because a misspelt "mode" must not quietly give IDs that are out of order.
// Its errors quote no unknown name, which might be a token.
func (e *endpoint) parseQuery(raw string) (query, error) {
	lenient := e.ignoresUnknown || e.scope == public
	if raw == "" || (lenient && len(e.names) == 0) {
		return nil, nil
	}
	values, err := url.ParseQuery(raw)
	if err != nil && !lenient {
		return nil, fmt.Errorf("%w: the query is malformed; separate parameters with &, and write %% as %%25 and ; as %%3B", allot.ErrInvalid)
	}
	q := query{}
	for key, given := range values {
		i := slices.IndexFunc(e.names, func(name string) bool { return strings.EqualFold(name, key) })
		if i < 0 {
			if lenient {
				continue
			}
			return nil, fmt.Errorf("%w: unknown query parameter; this route takes %q", allot.ErrInvalid, e.names)
		}
		name := e.names[i]
		if _, seen := q[name]; seen || len(given) > 1 {
			return nil, fmt.Errorf("%w: %s is given twice", allot.ErrInvalid, name)
		}
		q[name] = strings.TrimSpace(given[0])
	}
	return q, nil
}

// get returns a parameter, without the spaces around it.
func (q query) get(name string) (value string, given bool) {
	value, given = q[name]
	return value, given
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
