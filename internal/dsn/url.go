package dsn

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

const (
	maxLength = 4096
	hostExpr  = `(?:\[[0-9A-Fa-f:.]+(?:%[\w.-]+)?\]|[\pL\pN_.%-]*)(?::\d{1,5})?`
)

var (
	// queryStart matches the ? that starts the parameters, as opposed to one in a
	// password.
	queryStart = regexp.MustCompile(`\?([\w.-]+=|ssl(&|$)|$)`)
	// serverPattern captures a list of hosts, or MySQL's NETWORK(ADDRESS), and the path.
	serverPattern = regexp.MustCompile(`^(\w*\([^()]*\)|` + hostExpr + `(?:,` + hostExpr + `)*)(?:/([^?;&=]*?)/?)?$`)
	// serverBeforeSlash matches text that could itself be read as HOST/DATABASE.
	serverBeforeSlash = regexp.MustCompile(`(^|@)` + hostExpr + `/`)
	paramName         = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)
	// mayHoldAt matches the names of parameters whose values may contain an @. In any
	// other value, an @ suggests that the "parameter" is really the end of a password.
	mayHoldAt = regexp.MustCompile(`(?i)user|password|name|host|socket|file|ssl|options`)

	passwordParam = regexp.MustCompile(`(?i)(password|pwd)\s*=`)
	// passwordBeforeHost matches USER:PASSWORD@ in a URL, or before a database, socket or port.
	passwordBeforeHost = regexp.MustCompile(`://.*:.*@|:.*@.*([/(]|:\d)`)

	errMalformed = errors.New("expected SCHEME://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE&NAME=VALUE; " +
		"in a password, name or value, write @ as %40, / as %2F, ? as %3F and & as %26")
)

// HasPassword reports whether s looks like a connection string with a password.
func HasPassword(s string) bool {
	return passwordParam.MatchString(s) || passwordBeforeHost.MatchString(s)
}

// Trim removes what files and shells leave around a value: a byte order mark, spaces,
// line ends and quotes. It refuses a value that is empty, too long or on several
// lines.
func Trim(s string) (string, error) {
	s = strings.TrimSpace(strings.TrimPrefix(s, "\ufeff"))
	if len(s) >= 2 && strings.Contains("\"'`", s[:1]) && s[len(s)-1] == s[0] {
		s = strings.TrimSpace(s[1 : len(s)-1])
	}
	switch {
	case s == "" || len(s) > maxLength:
		return "", fmt.Errorf("it is empty or longer than %d bytes", maxLength)
	case strings.ContainsFunc(s, unicode.IsControl) && !keywordList.MatchString(s):
		return "", errors.New("it holds a line break or another control character; give one value, on one line")
	case strings.Contains("\"'`", s[:1]):
		return "", errors.New("its opening quote is not closed")
	}
	return s, nil
}

// SplitURL parses what follows "scheme:". It is used instead of [url.Parse], which
// rejects lists of hosts and many passwords, and then quotes the password in its
// error. The query starts at the first "?NAME=", and the password ends at the last @
// before that.
func SplitURL(s string) (*url.URL, error) {
	s, query := cutQuery(strings.TrimPrefix(s, "//"))
	at := strings.LastIndex(s, "@")
	user, password, _ := strings.Cut(s[:max(at, 0)], ":")
	server := serverPattern.FindStringSubmatch(s[at+1:])
	// "a:1/b@c" could be user "a" with password "1/b" on server "c", or database "b@c" on
	// server "a:1".
	ambiguous := server != nil && server[2] == "" && serverBeforeSlash.MatchString(s[:max(at, 0)])
	if server == nil || strings.Contains(user, "/") || ambiguous {
		return nil, errMalformed
	}
	return &url.URL{User: url.UserPassword(unescape(user), unescape(password)), Host: server[1], Path: unescape(server[2]), RawQuery: query}, nil
}

func cutQuery(s string) (before, query string) {
	if at := queryStart.FindStringIndex(s); at != nil {
		return s[:at[0]], s[at[0]+1:]
	}
	return s, ""
}

// splitQuery parses a URL's parameters. It keeps their order, since session variables
// may depend on each other.
func splitQuery(query string, plusIsSpace bool) (ps params, err error) {
	if plusIsSpace {
		query = strings.ReplaceAll(query, "+", " ")
	}
	// A URL that was copied from an XML file may still have &amp; for &.
	for pair := range strings.FieldsFuncSeq(strings.ReplaceAll(query, "&amp;", "&"), func(r rune) bool { return r == '&' }) {
		name, value, ok := strings.Cut(pair, "=")
		if pair == "ssl" {
			value, ok = "true", true
		}
		p := param{name, unescape(value)}
		if !ok || !p.wellFormed() || (strings.Contains(value, "@") && !mayHoldAt.MatchString(name)) {
			return nil, errMalformed
		}
		ps = append(ps, p)
	}
	return ps, nil
}

// unescape decodes %XX. Text that is not validly escaped, such as "100%", is returned
// as it is.
func unescape(s string) string {
	if u, err := url.PathUnescape(s); err == nil {
		return u
	}
	return s
}
