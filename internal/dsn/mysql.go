package dsn

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"
)

const networkExpr = `(?:tcp[46]?|unix)\([^()@]*\)`

var (
	// nativePattern is the Go driver's own form, in which the password is raw.
	nativePattern   = regexp.MustCompile(`^(?:(.*)@(` + networkExpr + `|tcp|unix|)|(` + networkExpr + `))/([^/?@;&=]*)(?:\?(.*))?$`)
	variablePattern = regexp.MustCompile(`^[a-z][a-z0-9_.]*$`)
)

const (
	mysqlDriverParams = `allowAllFiles allowCleartextPasswords allowFallbackToPlaintext allowNativePasswords
		allowOldPasswords charset checkConnLiveness clientFoundRows collation columnsWithAlias compress
		connectionAttributes interpolateParams loc maxAllowedPacket multiStatements parseTime readTimeout
		rejectReadOnly serverPubKey timeout timeTruncate tinyInt1IsBool writeTimeout`

	// These tune another client's pool, caches or type mapping.
	mysqlHarmlessParams = `allowMultiQueries allowPublicKeyRetrieval allowLoadLocalInfile allowUrlInLocalInfile
		alwaysSendSetIsolation autoDeserialize autoReconnect autoReconnectForPools cacheCallableStmts cachePrepStmts
		cacheResultSetMetadata cacheServerConfiguration characterEncoding characterSetResults connectionCollation
		connectionLimit connectionTimeZone createDatabaseIfNotExist defaultFetchSize elideSetAutoCommits encoding
		failOverReadOnly forceConnectionTimeZoneToSession initialTimeout jdbcCompliantTruncation maintainTimeStats
		maxReconnects noAccessToProcedureBodies nullCatalogMeansCurrent nullNamePatternMatchesAll pool poolTimeout
		prepStmtCacheSize prepStmtCacheSqlLimit preserveInstants reconnect rewriteBatchedStatements serverTimezone
		tcpKeepAlive tcpNoDelay tinyInt1isBit transformedBitIsBoolean useAffectedRows useCompression useCursorFetch
		useInformationSchema useJDBCCompliantTimezoneShift useLegacyDatetimeCode useLocalSessionState
		useLocalTransactionState useOldAliasMetadataBehavior useServerPrepStmts useTimezone useUnicode
		yearIsDateType zeroDateTimeBehavior`
)

func mysqlNative(s string) (Target, error) {
	m := nativePattern.FindStringSubmatch(s)
	if m == nil {
		if strings.Contains(s, "@") {
			return Target{}, errors.New("no scheme; start it with mysql:// or postgres://, " +
				"or write USER:PASSWORD@tcp(HOST:PORT)/DATABASE")
		}
		return Target{}, errUnknownForm
	}
	ps, ok := splitQuery(m[5], unescapeForm)
	if !ok {
		return Target{}, errors.New("expected ?NAME=VALUE&NAME=VALUE after the database name, with @ written as %40")
	}
	user, password, _ := strings.Cut(m[1], ":")
	hosts := m[2] + m[3]
	if hosts == "tcp" || hosts == "unix" {
		hosts += "()"
	}
	c := mysqlConfig{address: address{user, password, hosts, unescape(m[4]), ps}}
	return c.target()
}

func mysqlURL(rest string, jdbc, mariadb bool) (Target, error) {
	a, err := splitURL(rest, serverTail, unescapeForm)
	if err != nil {
		return Target{}, err
	}
	c := mysqlConfig{address: a, jdbc: jdbc, mariadb: mariadb}
	return c.target()
}

// A mysqlConfig gathers the settings of one connection string.
type mysqlConfig struct {
	address
	jdbc, mariadb bool

	socket string
	tls    tlsLevel // the strongest level asked for
	query  []string // in order, because session variables may depend on each other
}

func (c *mysqlConfig) target() (Target, error) {
	for _, p := range c.params {
		if err := c.apply(p); err != nil {
			return Target{}, err
		}
	}
	if c.path == "" {
		return Target{}, errors.New("no database name; add it after the host, as in mysql://USER@HOST:3306/DATABASE")
	}
	if strings.Contains(c.user, ":") || c.user == "" && c.password != "" {
		return Target{}, errors.New("MySQL needs a user name, without a colon, before the password")
	}
	server, err := c.server()
	if err != nil {
		return Target{}, err
	}
	if c.tls == tlsUnset && c.jdbc && !c.mariadb {
		c.tls = tlsPreferred // Connector/J's default
	}
	if c.tls != tlsUnset {
		c.query = append(c.query, "tls="+c.tls.String())
	}

	// Interpolation saves two round trips a statement. A later parameter can turn
	// it off, and the driver rejects it with the character sets that make it unsafe.
	base, query := server+"/"+url.PathEscape(c.path)+"?", strings.Join(c.query, "&")
	cfg, err := mysql.ParseDSN(base + "interpolateParams=true&" + query)
	if err != nil {
		if cfg, err = mysql.ParseDSN(base + query); err != nil {
			return Target{}, c.params.explain(err)
		}
	}
	cfg.User, cfg.Passwd = c.user, c.password
	return Target{MySQL, cfg.FormatDSN()}, nil
}

// server returns the driver's NETWORK(ADDRESS).
func (c *mysqlConfig) server() (string, error) {
	network, addr, ok := strings.Cut(strings.TrimSuffix(c.hosts, ")"), "(")
	if !ok {
		network, addr = "tcp", c.hosts
	}
	if network != "unix" {
		if strings.Contains(addr, ",") {
			return "", errors.New("more than one host; name the primary, or a proxy in front of it")
		}
		host, port, err := splitHost(addr)
		if err != nil {
			return "", err
		}
		switch {
		case c.socket != "" && host != "" && host != "localhost":
			return "", errors.New("both a host and a socket; keep one of them")
		case c.socket != "":
			network, addr = "unix", c.socket
		case strings.HasPrefix(host, "/"):
			network, addr = "unix", host
		default:
			addr = net.JoinHostPort(cmp.Or(host, "127.0.0.1"), cmp.Or(port, "3306"))
		}
	}
	if strings.ContainsAny(addr, "()@") {
		return "", errors.New("the MySQL driver cannot reach an address with a parenthesis or @ in it")
	}
	return network + "(" + addr + ")", nil
}

func (c *mysqlConfig) apply(p param) error {
	key := p.key()
	switch {
	case key == "user" || key == "username":
		return p.setOnce(&c.user)
	case key == "password":
		return p.setOnce(&c.password)
	case listed(key, "socket unixsocket localsocket"):
		return p.setOnce(&c.socket)
	case key == "connecttimeout":
		return c.timeout(p, "timeout")
	case key == "sockettimeout":
		return c.timeout(p, "readTimeout", "writeTimeout")
	case tlsParam.MatchString(key):
		level, err := c.tlsLevel(p)
		c.tls = max(c.tls, level)
		return err
	case listed(key, mysqlHarmlessParams):
		return nil
	}
	name, own := lookup(key, mysqlDriverParams)
	switch {
	case name == "charset":
		// The driver does not unescape this one.
		c.query = append(c.query, "charset="+strings.ReplaceAll(url.QueryEscape(p.value), "%2C", ","))
	case own:
		c.query = append(c.query, name+"="+url.QueryEscape(p.value))
	case !c.jdbc && !p.afterPassword && variablePattern.MatchString(p.name) && !listed(key, "strict host port database"):
		// The driver sets any other name as a session variable, but panics on "strict".
		c.query = append(c.query, p.name+"="+url.QueryEscape(p.value))
	default:
		return p.unknown()
	}
	return nil
}

func (c *mysqlConfig) timeout(p param, names ...string) error {
	if _, err := strconv.ParseUint(p.value, 10, 31); err != nil {
		return p.refuse("must be a whole number")
	}
	unit := "ms" // JDBC's connectTimeout
	if strings.ContainsAny(p.name, "_-") {
		unit = "s" // the C client's connect_timeout
	}
	for _, name := range names {
		c.query = append(c.query, name+"="+p.value+unit)
	}
	return nil
}

// A tlsLevel is a value of the driver's tls parameter, from weak to strong.
type tlsLevel int

const (
	tlsUnset tlsLevel = iota
	tlsOff
	tlsPreferred
	tlsRequired
	tlsVerified
)

func (l tlsLevel) String() string {
	return [...]string{"", "false", "preferred", "skip-verify", "true"}[l]
}

var tlsParam = regexp.MustCompile(`ssl|tls|cert|keystore`)

// tlsLevel returns a level at least as strong as the one that p asks for.
func (c *mysqlConfig) tlsLevel(p param) (tlsLevel, error) {
	switch key := p.key(); key {
	case "tls", "ssl", "sslmode", "sslaccept":
		switch mode := (param{name: p.value}).key(); {
		case listed(mode, "false 0 disable disabled"):
			return tlsOff, nil
		case listed(mode, "prefer preferred"):
			return tlsPreferred, nil
		case listed(mode, "skipverify require required trust acceptinvalidcerts"):
			return tlsRequired, nil
		case listed(mode, "true 1 verifyca verifyidentity verifyfull strict"):
			return tlsVerified, nil
		}
		return tlsUnset, p.refuse("must be disabled, preferred, required or verify_identity")
	case "usessl", "requiressl", "verifyservercertificate", "trustservercertificate":
		on, err := p.bool()
		switch {
		case err != nil || key == "trustservercertificate":
			return tlsUnset, err
		case !on && key == "usessl":
			return tlsOff, nil
		case !on:
			return tlsUnset, nil
		case key == "verifyservercertificate", c.mariadb && !slices.ContainsFunc(c.params, trustsAnyCertificate):
			// MariaDB's connector verifies by default; MySQL's does not.
			return tlsVerified, nil
		}
		return tlsRequired, nil
	}
	return tlsUnset, p.refuse("is not supported; use tls=true, and add a private CA to the system's " +
		"trust store (on Linux, SSL_CERT_FILE can name it)")
}

func trustsAnyCertificate(p param) bool {
	on, _ := p.bool()
	return on && p.key() == "trustservercertificate"
}

func describeMySQL(dsn string) string {
	cfg, err := mysql.ParseDSN(dsn)
	switch {
	case err != nil:
		return "mysql"
	case cfg.Net == "unix":
		return "mysql://unix(" + cfg.Addr + ")/" + cfg.DBName
	}
	return "mysql://" + cfg.Addr + "/" + cfg.DBName
}
