package dsn

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltx"
)

// execMode is the parameter that says how pgx prepares statements.
const execMode = "default_query_exec_mode"

var (
	// keywordList matches libpq's KEY=VALUE list. The list must have one of the usual
	// keys. Otherwise a pasted "DATABASE_URL=postgres://…" would pass as a list with one
	// setting, and connect to the local server.
	keywordList = regexp.MustCompile(`(?is)^([\w.]+\s*=.*\s)?(host|hostaddr|port|dbname|database|user|service|sslmode)\s*=`)
	// keywordPair matches the next pair of such a list. It captures the key, and the value
	// in single quotes or without them.
	keywordPair = regexp.MustCompile(`^([\w.]+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s'\\]|\\.)(?:[^\s\\]|\\.)*)|$)\s*`)
	backslashed = regexp.MustCompile(`\\(.)`)
)

func readPostgres(driver, scheme, rest string) (Target, error) {
	address, given, err := splitPostgres(scheme, rest)
	if err != nil {
		return Target{}, err
	}
	ps, err := translate(forPostgres, scheme, address, given)
	if err != nil {
		return Target{}, err
	}
	hosts := strings.Split(cmp.Or(ps.get("host"), os.Getenv("PGHOST")), ",")
	if len(hosts) > 1 && slices.Contains([]string{"", "any", "prefer-standby"}, ps.get("target_session_attrs")) {
		ps.set("target_session_attrs", "read-write") // only the primary can reserve IDs
	}
	t := Target{Driver: driver}
	t.defaultMode = strings.HasPrefix(driver, "pgx") && ps.get(execMode) == ""
	if ps.get("pgbouncer") != "" {
		t.schemaToCheck = ps.get("search_path")
		ps.set("search_path", "")
		if t.defaultMode { // PgBouncer may not keep named prepared statements
			ps.set(execMode, "cache_describe")
		}
	}
	t.DSN = "postgres:///?" + ps.query("pgbouncer")

	ports := strings.Split(cmp.Or(ps.get("port"), os.Getenv("PGPORT")), ",")
	for i, host := range hosts {
		hosts[i] = net.JoinHostPort(cmp.Or(host, ps.get("service")), cmp.Or(ports[min(i, len(ports)-1)], "5432"))
	}
	t.location = "postgres://" + strings.Join(hosts, ",") + "/" + cmp.Or(ps.get("dbname"), os.Getenv("PGDATABASE"))
	return t, nil
}

// ShortLived returns t for a process that runs each statement about once, such as a
// CLI command. It tells pgx not to prepare statements, which saves a round trip for
// each. If the user chose a mode in the DSN, that is kept.
func (t Target) ShortLived() Target {
	if t.defaultMode {
		t.DSN += "&" + execMode + "=exec" // the last value wins
	}
	return t
}

// splitPostgres takes a URL or a KEY=VALUE list apart. address holds the host, port,
// database, user and password that a URL has before its ?. given holds the parameters.
func splitPostgres(scheme, s string) (address, given params, err error) {
	if scheme == "" {
		for s != "" {
			m := keywordPair.FindStringSubmatch(s)
			if m == nil || !(param{m[1], m[2] + m[3]}).wellFormed() {
				return nil, nil, errors.New("expected KEY=VALUE pairs with spaces between them; put a value that is empty or holds a space in single quotes")
			}
			given, s = append(given, param{m[1], backslashed.ReplaceAllString(m[2]+m[3], "$1")}), s[len(m[0]):]
		}
		return nil, given, nil
	}
	u, err := SplitURL(s)
	if err != nil || strings.Contains(u.Host, "(") {
		return nil, nil, errMalformed
	}
	jdbc := strings.HasPrefix(scheme, "jdbc:")
	if jdbc {
		u.Host = cmp.Or(u.Host, "localhost") // JDBC never means the local socket
	}
	var hosts, ports []string
	for host := range strings.SplitSeq(u.Host, ",") {
		one := url.URL{Host: host}
		hosts, ports = append(hosts, unescape(one.Hostname())), append(ports, one.Port())
	}
	password, _ := u.User.Password()
	given, err = splitQuery(u.RawQuery, jdbc)
	return params{{"host", strings.Join(hosts, ",")}, {"port", strings.Join(ports, ",")}, {"dbname", u.Path}, {"user", u.User.Username()}, {"password", password}}, given, err
}

// checkSchema makes sure that the user's default schema is the first one of
// searchPath, which could not be sent through PgBouncer.
func checkSchema(ctx context.Context, db *sql.DB, searchPath string) error {
	current, err := sqltx.Column[string](ctx, db, "SELECT COALESCE(current_schema(), '')")
	if err != nil {
		return sqltx.ConnectionError(err)
	}
	if first, _, _ := strings.Cut(searchPath, ","); strings.Trim(first, `" `) != current[0] {
		return fmt.Errorf("%w: DSN: parameter schema or search_path asks for %q, which PgBouncer cannot pass on, and the user's own schema is %q; "+
			"set it with ALTER ROLE … SET search_path, or connect to PostgreSQL directly", allot.ErrInvalid, searchPath, current[0])
	}
	return nil
}
