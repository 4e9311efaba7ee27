package dsn

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// translations turns the parameters of other frameworks into the Go drivers' own.
//
// A row applies only to its scheme, if it has one. Its match is a list of patterns,
// each NAME or NAME=VALUE|VALUE, in any letter case. Its result for MySQL and for
// PostgreSQL is one of:
//
//	NAME=VALUE  set this parameter; a $ stands for the value that was given
//	-           drop the parameter
//	(empty)     the row does not apply to this database
//
// Later rows override earlier ones, so the strongest request for encryption wins.
var translations = []struct{ scheme, match, mysql, postgres string }{
	{"", "user username", "user=$", "user=$"},
	{"", "password", "password=$", "password=$"},
	{"", "database", "", "dbname=$"},
	{"", "socket unix_socket unixSocket localSocket socketPath", "socket=$", ""},
	{"", "schema currentSchema", "", "search_path=$"},
	{"", "pgbouncer=true|1", "", "pgbouncer=true"},
	{"", "ApplicationName", "", "application_name=$"},
	{"", "channelBinding", "", "channel_binding=$"},
	{"", "targetServerType=primary|master|preferPrimary|any", "", "target_session_attrs=primary"},
	{"", "charset", "charset=$", "-"},
	{"", "timezone", "-", "timezone=$"},
	{"", "connect_timeout connect-timeout", "timeout=$s", "connect_timeout=$"},
	{"", "connectTimeout", "timeout=$ms", "connect_timeout=$"},
	{"", "loginTimeout", "", "connect_timeout=$"},
	{"", "socketTimeout", "readTimeout=$ms", "-"},
	{"", "socketTimeout", "writeTimeout=$ms", "-"},

	{"", "tls", "tls=$", ""},
	{"", "sslmode=allow", "tls=preferred", "sslmode=allow"},
	{"", "sslmode=prefer|preferred", "tls=preferred", "sslmode=prefer"},
	{"", "sslmode=disable|disabled ssl=false|0|disable useSSL=false", "tls=false", "sslmode=disable"},
	{"", "useSSL=true requireSSL=true", "tls=skip-verify", "sslmode=require"},
	{"", "ssl=true|1", "tls=true", "sslmode=require"},
	{"jdbc:mariadb", "useSSL=true", "tls=true", ""},
	{"jdbc:postgresql", "ssl=true", "", "sslmode=verify-full"},
	{"", `sslmode=require|required|no-verify|trust ssl=require|{"rejectUnauthorized":false} trustServerCertificate=true
		sslaccept=accept_invalid_certs sslfactory=org.postgresql.ssl.NonValidatingFactory`, "tls=skip-verify", "sslmode=require"},
	{"", "sslmode=verify-ca|verify_ca ssl=verify-ca", "tls=true", "sslmode=verify-ca"},
	{"", `sslmode=verify-full|verify_identity ssl=verify-full|{"rejectUnauthorized":true}|{} tls=true|1
		verifyServerCertificate=true sslaccept=strict`, "tls=true", "sslmode=verify-full"},
	{"", "requireSSL=false verifyServerCertificate=false trustServerCertificate=false gssencmode=disable|allow|prefer pgbouncer=false|0", "-", "-"},

	// These tune another client's pool, caches or type mapping.
	{"", `allowLoadLocalInfile allowMultiQueries allowPublicKeyRetrieval allowUrlInLocalInfile alwaysSendSetIsolation assumeMinServerVersion
		autoDeserialize autoReconnect autoReconnectForPools autosave binary_parameters binaryTransfer cacheCallableStmts cachePrepStmts
		cacheResultSetMetadata cacheServerConfiguration cancelSignalTimeout characterEncoding characterSetResults connection_limit
		connectionCollation connectionLimit connectionTimeZone createDatabaseIfNotExist defaultFetchSize defaultRowFetchSize
		elideSetAutoCommits encoding failOverReadOnly fallback_application_name forceConnectionTimeZoneToSession hostRecheckSeconds
		initialTimeout jdbcCompliantTruncation keepalives keepalives_count keepalives_idle keepalives_interval loadBalanceHosts loggerFile
		loggerLevel logServerErrorDetail maintainTimeStats max_connection_lifetime max_idle_connection_lifetime maxReconnects
		noAccessToProcedureBodies nullCatalogMeansCurrent nullNamePatternMatchesAll pool pool_health_check_period pool_max_conn_idle_time
		pool_max_conn_lifetime pool_max_conn_lifetime_jitter pool_max_conns pool_min_conns pool_min_idle_conns pool_ping_timeout pool_size
		pool_timeout preferQueryMode prepared_statements preparedStatementCacheQueries preparedStatementCacheSizeMiB prepareThreshold
		prepStmtCacheSize prepStmtCacheSqlLimit preserveInstants queueLimit reaping_frequency reconnect reWriteBatchedInserts
		rewriteBatchedStatements serverTimezone serverVersion socket_timeout sslcompression statement_cache_size stringtype supa
		tcpKeepAlive tcpNoDelay tinyInt1isBit transformedBitIsBoolean useAffectedRows useCompression useCursorFetch useInformationSchema
		useJDBCCompliantTimezoneShift useLegacyDatetimeCode uselibpqcompat useLocalSessionState useLocalTransactionState
		useOldAliasMetadataBehavior useServerPrepStmts useTimezone useUnicode waitForConnections x-migrations-table yearIsDateType
		zeroDateTimeBehavior`, "-", "-"},
}

// A driver passes any parameter that it does not know on to the server, which may
// reject it. But by then the password has been sent. So a parameter that says where
// or how securely to connect is refused here, unless it is translated or is pgx's own.
var (
	aboutSecurity = regexp.MustCompile(`(?i)ssl|tls|cert|keystore|gssenc|hostaddr`)
	pgxOwn        = regexp.MustCompile(`(?i)^(ssl(cert|certmode|key|negotiation|password|rootcert|sni)|options)$`)
)

type param struct{ name, value string }

// wellFormed reports whether p has a valid name, and no password inside its value.
// That happens when the separator was wrong, as in ?user=app;password=secret.
func (p param) wellFormed() bool {
	return paramName.MatchString(p.name) && (passwordParam.MatchString(p.name+"=") || !passwordParam.MatchString(p.value))
}

// matches reports whether p matches one of the patterns, written as in [translations].
func (p param) matches(patterns string) bool {
	given := strings.NewReplacer("ssl-mode", "sslmode", "ssl_mode", "sslmode").Replace(strings.ToLower(p.name))
	return slices.ContainsFunc(strings.Fields(strings.ToLower(patterns)), func(pattern string) bool {
		name, values, hasValues := strings.Cut(pattern, "=")
		return name == given && (!hasValues || slices.Contains(strings.Split(values, "|"), strings.ToLower(strings.ReplaceAll(p.value, " ", ""))))
	})
}

// String escapes p in a way that both drivers understand. A space becomes %20, since
// pgx does not read + as a space. A comma stays, since MySQL's driver does not
// unescape those in charset.
func (p param) String() string {
	return p.name + "=" + strings.NewReplacer("+", "%20", "%2C", ",").Replace(url.QueryEscape(p.value))
}

// params are a string's parameters, in order.
type params []param

// The values of translate's first argument.
const forMySQL, forPostgres = true, false

// translate returns the driver's parameters: the defaults, overridden by those that
// were given.
func translate(isMySQL bool, scheme string, defaults, given params) (params, error) {
	out, translated := defaults, map[param]bool{}
	for _, row := range translations {
		result := row.postgres
		if isMySQL {
			result = row.mysql
		}
		for _, p := range given {
			if result != "" && (row.scheme == "" || row.scheme == scheme) && p.matches(row.match) {
				translated[p] = true
				if name, value, ok := strings.Cut(result, "="); ok {
					out.set(name, strings.ReplaceAll(value, "$", p.value))
				}
			}
		}
	}
	afterPassword := false
	for _, p := range given {
		label := "parameter " + p.name
		if afterPassword { // it may be the rest of a password that has an unescaped & in it
			label = "a parameter after the password (put the password last to see which, and write & in it as %26)"
		}
		afterPassword = afterPassword || p.matches("password")
		switch unknownToDriver := isMySQL || !pgxOwn.MatchString(p.name); {
		case translated[p]:
		case unknownToDriver && aboutSecurity.MatchString(p.name):
			return nil, fmt.Errorf("%s, or its value, is not supported; use sslmode=disable, prefer, require or verify-full, "+
				"and name a private CA with sslrootcert on PostgreSQL, or for MySQL with the SSL_CERT_FILE variable", label)
		case unknownToDriver && strings.HasPrefix(scheme, "jdbc:"), p.name == "strict": // MySQL's driver panics on strict
			return nil, fmt.Errorf("%s, or its value, is not supported; remove it if it does not affect where or how securely to connect", label)
		case isMySQL:
			out.set(p.name, p.value)
		default:
			out.set(strings.ToLower(p.name), p.value)
		}
	}
	return out, nil
}

// set replaces a parameter.
func (ps *params) set(name, value string) {
	*ps = append(slices.DeleteFunc(*ps, func(p param) bool { return p.name == name }), param{name, value})
}

func (ps params) get(name string) string {
	if i := slices.IndexFunc(ps, func(p param) bool { return p.name == name }); i >= 0 {
		return ps[i].value
	}
	return ""
}

// query returns the parameters as a URL's query. It leaves out those that are empty,
// and those named in except.
func (ps params) query(except ...string) string {
	var pairs []string
	for _, p := range ps {
		if p.value != "" && !slices.Contains(except, p.name) {
			pairs = append(pairs, p.String())
		}
	}
	return strings.Join(pairs, "&")
}
