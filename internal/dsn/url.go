package dsn

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// An address is a server URL taken apart and unescaped.
type address struct {
	user, password string
	hosts          string // as written, so possibly a list
	path           string // without the first slash
	params         params
}

const hostExpr = `(?:\[[0-9A-Fa-f:.]+(?:%[\w.-]+)?\]|[\pL\pN_.%-]*)(?::\d+)?`

var (
	// serverTail matches what follows the credentials: hosts, path and query.
	serverTail = regexp.MustCompile(`^(` + networkExpr + `|` + hostExpr + `(?:,` + hostExpr + `)*)(?:/([^/?;&=:]*)/?)?(?:\?(.*))?$`)
	queryStart = regexp.MustCompile(`\?[\w.-]+=`)

	errMalformedURL = errors.New("expected SCHEME://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE&NAME=VALUE; " + escapeRemedy)
)

const escapeRemedy = "in a password, name or value, write @ as %40, / as %2F, ? as %3F and & as %26"

// splitURL takes apart what follows "scheme://". People paste passwords without
// escaping them, and url.Parse then takes a piece of one for the host. So this
// tries every "@" as the end of the credentials, and accepts the URL only if
// exactly one reading is well formed.
func splitURL(s string, tail *regexp.Regexp, unescapeValue func(string) string) (address, error) {
	var readings []address
	for end := -1; end < len(s); end++ {
		if end >= 0 && s[end] != '@' {
			continue
		}
		credentials := s[:max(end, 0)]
		if queryStart.MatchString(credentials) {
			break
		}
		user, password, _ := strings.Cut(credentials, ":")
		m := tail.FindStringSubmatch(s[end+1:])
		if m == nil || strings.Contains(user, "/") {
			continue
		}
		if ps, ok := splitQuery(m[3], unescapeValue); ok {
			readings = append(readings, address{unescape(user), unescape(password), m[1], unescape(m[2]), ps})
		}
	}
	switch len(readings) {
	case 0:
		return address{}, errMalformedURL
	case 1:
		return readings[0], nil
	}
	return address{}, errors.New("cannot tell where the password ends and the host begins; " + escapeRemedy)
}

// splitHost splits one host of a URL. The port may be empty.
func splitHost(s string) (host, port string, err error) {
	host, port, err = net.SplitHostPort(s)
	if err != nil {
		host = strings.Trim(s, "[]")
	}
	if n, err := strconv.ParseUint(port, 10, 16); port != "" && (err != nil || n == 0) {
		return "", "", errors.New("the port must be a number from 1 to 65535")
	}
	return unescape(host), port, nil
}

// unescape decodes %XX. Text that is not validly escaped was never escaped, and
// stands as it is.
func unescape(s string) string {
	if u, err := url.PathUnescape(s); err == nil {
		return u
	}
	return s
}

// unescapeForm is unescape for the dialects in which "+" is a space.
func unescapeForm(s string) string {
	if u, err := url.QueryUnescape(s); err == nil {
		return u
	}
	return s
}

// A param is one NAME=VALUE of a connection string.
type param struct {
	name, value string
	// afterPassword means that this may be the rest of a password with a raw
	// separator in it, so that no message may quote it.
	afterPassword bool
}

type params []param

var (
	namePattern     = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)
	swallowedSecret = regexp.MustCompile(`(?i)(password|pwd)\s*=`)
)

func splitQuery(query string, unescapeValue func(string) string) (ps params, ok bool) {
	// URLs copied from XML configuration keep its escaping.
	for pair := range strings.SplitSeq(strings.ReplaceAll(query, "&amp;", "&"), "&") {
		if pair == "" {
			continue
		}
		name, value, hasValue := strings.Cut(pair, "=")
		if name == "ssl" && !hasValue {
			value, hasValue = "true", true
		}
		// Anywhere else, a raw "@" may be the one that ends a password.
		mayHoldAt := isSecret(name) || strings.EqualFold(name, "user") || strings.EqualFold(name, "username")
		if !hasValue || strings.Contains(value, "@") && !mayHoldAt {
			return nil, false
		}
		if ps, ok = ps.with(name, unescapeValue(value)); !ok {
			return nil, false
		}
	}
	return ps, true
}

// with appends a parameter, unless it is malformed or a wrong separator has run
// a password into its value.
func (ps params) with(name, value string) (params, bool) {
	if !namePattern.MatchString(name) || !isSecret(name) && swallowedSecret.MatchString(value) {
		return nil, false
	}
	return append(ps, param{name, value, ps.followPassword()}), true
}

func (ps params) followPassword() bool {
	return len(ps) > 0 && (ps[len(ps)-1].afterPassword || isSecret(ps[len(ps)-1].name))
}

func isSecret(name string) bool { return strings.HasSuffix(strings.ToLower(name), "password") }

// explain passes on a driver's complaint unless it could quote a password.
func (ps params) explain(err error) error {
	if len(ps) > 0 && ps[len(ps)-1].afterPassword {
		return errors.New("the driver rejects a parameter; put the password last to see which; " + escapeRemedy)
	}
	return err
}

// key is the name without the case and punctuation in which dialects differ.
func (p param) key() string {
	return strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(p.name))
}

func (p param) refuse(why string) error {
	if p.afterPassword {
		return fmt.Errorf("a parameter after the password %s; put the password last to see which; %s", why, escapeRemedy)
	}
	return fmt.Errorf("parameter %s %s", p.name, why)
}

func (p param) unknown() error {
	return p.refuse("is not supported; remove it if it does not affect where or how securely to connect")
}

func (p param) bool() (bool, error) {
	switch strings.ToLower(p.value) {
	case "true", "yes", "1":
		return true, nil
	case "false", "no", "0":
		return false, nil
	}
	return false, p.refuse("must be true or false")
}

// setOnce sets a field that may have been given already. Dialects disagree on
// whether the first or the last value wins, so two different ones are refused.
func (p param) setOnce(field *string) error {
	if *field != "" && *field != p.value {
		return p.refuse("contradicts another part of the DSN; keep one of them")
	}
	*field = p.value
	return nil
}

// listed reports whether word is in a space-separated list, in any letter case.
func listed(word, list string) bool {
	_, ok := lookup(word, list)
	return ok
}

// lookup returns the list's own spelling of word.
func lookup(word, list string) (string, bool) {
	for w := range strings.FieldsSeq(list) {
		if strings.EqualFold(w, word) {
			return w, true
		}
	}
	return "", false
}
