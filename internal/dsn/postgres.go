package dsn

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

var (
	keywordPattern = regexp.MustCompile(`^[\w.]+ *=`)
	keywordPair    = regexp.MustCompile(`^([\w.]+) *= *(?:'((?:[^'\\]|\\.)*)'|((?:[^ '\\]|\\.)(?:[^ \\]|\\.)*)|$) *`)
	backslashed    = regexp.MustCompile(`\\(.)`)
)

const (
	postgresDriverParams = `host port dbname user password passfile service servicefile options application_name
		connect_timeout sslmode sslkey sslcert sslcertmode sslrootcert sslnegotiation sslpassword sslsni krbspn
		krbsrvname target_session_attrs min_protocol_version max_protocol_version channel_binding require_auth`

	// These tune another client's pool, caches or type mapping. pgx has no
	// socketTimeout; each of Allot's calls has a deadline of its own.
	postgresHarmlessParams = `assumeMinServerVersion autosave binaryParameters binaryTransfer cancelSignalTimeout
		characterEncoding charSet connectionLimit defaultRowFetchSize fallbackApplicationName hostRecheckSeconds
		keepalives keepalivesCount keepalivesIdle keepalivesInterval loggerFile loggerLevel logServerErrorDetail
		pgbouncer poolHealthCheckPeriod poolMaxConnIdleTime poolMaxConnLifetime poolMaxConns poolMinConns poolTimeout
		preferQueryMode preparedStatementCacheQueries preparedStatementCacheSizeMiB prepareThreshold
		reWriteBatchedInserts serverTimezone socketTimeout sslCompression stringtype tcpKeepAlive tcpNoDelay useUnicode`
)

// postgresSettings are libpq's keywords and their values.
type postgresSettings map[string]string

func postgresURL(rest string, jdbc bool) (Target, error) {
	unescapeValue := unescape
	if jdbc {
		unescapeValue = unescapeForm
	}
	a, err := splitURL(rest, serverTail, unescapeValue)
	if err != nil {
		return Target{}, err
	}
	if strings.Contains(a.hosts, "(") {
		return Target{}, errMalformedURL
	}
	if jdbc && a.hosts == "" {
		a.hosts = "localhost" // JDBC never means the local socket
	}
	var hosts, ports []string
	for h := range strings.SplitSeq(a.hosts, ",") {
		host, port, err := splitHost(h)
		if err != nil {
			return Target{}, err
		}
		hosts, ports = append(hosts, host), append(ports, port)
	}
	s := postgresSettings{
		"host": strings.Join(hosts, ","), "port": strings.Join(ports, ","),
		"user": a.user, "password": a.password, "dbname": a.path,
	}
	return s.target(a.params, jdbc)
}

func postgresKeywords(list string) (Target, error) {
	var ps params
	for list != "" {
		m := keywordPair.FindStringSubmatch(list)
		ok := m != nil
		if ok {
			ps, ok = ps.with(m[1], backslashed.ReplaceAllString(m[2]+m[3], "$1"))
		}
		if !ok {
			return Target{}, errors.New("expected KEY=VALUE pairs with spaces between them; " +
				"put a value that is empty or holds a space in single quotes")
		}
		list = list[len(m[0]):]
	}
	// pgx would send anything else, such as DATABASE_URL=..., to the local socket.
	if !slices.ContainsFunc(ps, func(p param) bool { return listed(p.key(), "host hostaddr dbname database service") }) {
		return Target{}, errUnknownForm
	}
	return postgresSettings{}.target(ps, false)
}

func (s postgresSettings) target(ps params, jdbc bool) (Target, error) {
	for _, p := range ps {
		if err := s.apply(p, jdbc); err != nil {
			return Target{}, err
		}
	}
	if err := s.resolveSSL(jdbc); err != nil {
		return Target{}, err
	}
	// pgx's one timeout covers both the connection and the login.
	s["connect_timeout"] = cmp.Or(s["logintimeout"], s["connect_timeout"])
	delete(s, "logintimeout")
	if strings.ContainsAny(s["host"], ";=") {
		return Target{}, errors.New("the host is malformed; put spaces, not semicolons, between KEY=VALUE pairs")
	}
	password := s["password"]
	delete(s, "password")
	if _, err := pgx.ParseConfig(s.format()); err != nil {
		if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			parseErr.ConnString = "the settings"
		}
		return Target{}, ps.explain(err)
	}
	if strings.ContainsRune(password, 0) {
		return Target{}, errors.New("the password holds a NUL byte")
	}
	s["password"] = password
	return Target{Postgres, s.format()}, nil
}

func (s postgresSettings) apply(p param, jdbc bool) error {
	name := strings.ToLower(p.name)
	switch key := p.key(); key {
	case "database":
		name = "dbname"
	case "username":
		name = "user"
	case "currentschema", "schema", "searchpath":
		name = "search_path"
	case "applicationname":
		name = "application_name"
	case "channelbinding":
		name = "channel_binding"
	case "connecttimeout":
		name = "connect_timeout"
	case "logintimeout":
		name = key
	case "targetservertype":
		if !listed(p.value, "primary master preferPrimary any") {
			return p.refuse("must be primary: a standby cannot reserve IDs")
		}
		name, p.value = "target_session_attrs", "primary"
	case "ssl", "sslmode":
		name, p.value = key, strings.ToLower(p.value)
	case "sslfactory":
		if !listed(p.value, "org.postgresql.ssl.NonValidatingFactory") {
			return p.refuse("is not supported; use sslmode=verify-full, with sslrootcert for a private CA")
		}
	case "gssencmode":
		if !listed(p.value, "disable allow prefer") {
			return p.refuse("is not supported; encrypt with sslmode=verify-full")
		}
		return nil
	case "hostaddr":
		return p.refuse("is not supported; give the address as the host")
	default:
		if listed(key, postgresHarmlessParams) {
			return nil
		}
		// Any other name goes to the server as a setting. The server would reject a
		// misspelt TLS parameter only after the password had been sent.
		setting := !jdbc && !strings.Contains(key, "ssl") && !strings.Contains(key, "tls") &&
			(variablePattern.MatchString(p.name) || listed(key, "TimeZone DateStyle IntervalStyle"))
		if !setting && !listed(name, postgresDriverParams) {
			return p.unknown()
		}
	}
	value := s[name]
	err := p.setOnce(&value)
	s[name] = value
	return err
}

// resolveSSL folds ssl and sslfactory, which pgx does not know, into sslmode.
func (s postgresSettings) resolveSSL(jdbc bool) error {
	ssl, trustAny := s["ssl"], s["sslfactory"] != ""
	delete(s, "ssl")
	delete(s, "sslfactory")
	switch {
	case ssl == "" || listed(ssl, "false 0"):
		return nil
	case listed(s["sslmode"], "disable allow prefer"):
		return errors.New("parameters ssl and sslmode contradict each other; keep sslmode")
	case !listed(ssl, "true 1"):
		if s["sslmode"] != "" {
			return errors.New("parameters ssl and sslmode both name a mode; keep sslmode")
		}
		s["sslmode"] = ssl // asyncpg's spelling
	case s["sslmode"] != "":
	case jdbc && !trustAny:
		s["sslmode"] = "verify-full" // what ssl=true means to the JDBC driver
	default:
		s["sslmode"] = "require"
	}
	return nil
}

func (s postgresSettings) format() string {
	quote := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if s[name] != "" {
			pairs = append(pairs, name+"='"+quote.Replace(s[name])+"'")
		}
	}
	return strings.Join(pairs, " ")
}

func describePostgres(dsn string) string {
	cfg, err := pgconn.ParseConfig(dsn)
	if err != nil {
		return "postgres"
	}
	hosts := []string{net.JoinHostPort(cfg.Host, strconv.Itoa(int(cfg.Port)))}
	for _, f := range cfg.Fallbacks {
		hosts = append(hosts, net.JoinHostPort(f.Host, strconv.Itoa(int(f.Port))))
	}
	return "postgres://" + strings.Join(slices.Compact(hosts), ",") + "/" + cfg.Database
}
