package sqltx

import (
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/allot/allot"
)

// ErrConnecting is wrapped by every failure to make the first connection.
var ErrConnecting = errors.New("connecting to the database")

const (
	checkLogin     = "check the DSN's user and password, and that the user may connect to this database from here"
	checkDatabase  = "check the DSN's database name, or create the database"
	checkParameter = "correct or remove that parameter of the DSN"
	checkTLS       = "check the DSN's sslmode or tls parameter against the server's TLS setup and certificate"
)

// connectionMistakes are the failures that waiting will not cure. Each pattern matches the
// error's text, in which PostgreSQL's drivers and MySQL's include the server's code.
var connectionMistakes = []struct {
	pattern *regexp.Regexp
	remedy  string
}{
	{regexp.MustCompile(`unsupported startup parameter.*search_path`), "PgBouncer cannot pass on a schema, so add pgbouncer=true to the DSN and set the user's search_path with ALTER ROLE"},
	{regexp.MustCompile(`unsupported startup parameter|SQLSTATE (42704|22023|55P02|42601|42602)|^Error (1064|1115|1193|1227|1229|1231|1232|1238|1273|1298|1621)\b|^unknown _|^invalid _`), checkParameter},
	{regexp.MustCompile(`authentication failed|SQLSTATE (28...|42501)|^Error (1044|1045|1130|1698)\b|^this (user requires|authentication plugin)`), checkLogin},
	{regexp.MustCompile(`no such database|SQLSTATE 3D000|^Error 1049\b`), checkDatabase},
	{regexp.MustCompile(`server refused TLS|server does not support TLS|^Error 3159\b`), checkTLS},
	{regexp.MustCompile(`(invalid|unknown|missing) port|too many colons|unknown network`), "check the DSN's host and port"},
	{regexp.MustCompile(`unable to open database file|file is not a database`), "check the SQLite file's path, and that its folder exists"},
}

// pgxParseError matches pgx's complaint about a DSN, which quotes the DSN first.
var pgxParseError = regexp.MustCompile("(?s)^cannot parse `.*`: (.*)")

// ConnectionError tells a mistake in how to connect, which wraps
// [allot.ErrInvalid], from an outage, which wraps [allot.ErrUnavailable].
func ConnectionError(err error) error {
	text := err.Error()
	if m := pgxParseError.FindStringSubmatch(text); m != nil {
		return fmt.Errorf("%w: %w: the driver rejects the DSN: %s", allot.ErrInvalid, ErrConnecting, m[1])
	}
	// pgx lists one failure for each host and for each attempt with or without TLS.
	// The first answer of a server decides, or else the last attempt.
	if answer, ok := errors.AsType[interface {
		error
		SQLState() string
	}](err); ok {
		text = answer.Error() + " SQLSTATE " + answer.SQLState()
	} else {
		text = text[strings.LastIndex(text, "\n")+1:]
	}
	remedy := ""
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		remedy = checkTLS
	}
	for _, m := range connectionMistakes {
		if remedy == "" && m.pattern.MatchString(text) {
			remedy = m.remedy
		}
	}
	if remedy == "" {
		return fmt.Errorf("%w: %w: %w", allot.ErrUnavailable, ErrConnecting, err)
	}
	return fmt.Errorf("%w: %w: %w; %s", allot.ErrInvalid, ErrConnecting, err, remedy)
}
