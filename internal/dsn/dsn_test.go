package dsn_test

import (
	"bytes"
	"crypto/tls"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"pgregory.net/rapid"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/dsn"
	"github.com/allot/allot/internal/expect"
)

// secret is in every piece of every password in these tests, so that a leak of even
// one piece shows.
const secret = "zq"

const (
	busy = "?_pragma=busy_timeout%285000%29"
	pg   = "postgres:///?"
)

var accepted = []struct{ in, want string }{
	{"mysql://u:zq@h/d", "u:zq@tcp(h:3306)/d?"},
	{"\ufeff \"MySQL://u:zq@h:1/d\"\r\n", "u:zq@tcp(h:1)/d?"},
	{"mariadb://u@[::1]/d/", "u:@tcp([::1]:3306)/d?"},
	{"mysql+pymysql://u:zq%40zq@h/d?charset=utf8mb4,utf8", "u:zq@zq@tcp(h:3306)/d?charset=utf8mb4,utf8"},
	{"mysql://u:zq@zq/zq#zq?zq%@h/d", "u:zq@zq/zq#zq?zq%@tcp(h:3306)/d?"},
	{"mysql://u:zq@tcp(h:1)/d", "u:zq@tcp(h:1)/d?"},
	{"mysql://u@localhost/d?unix_socket=/run/m.sock", "u:@unix(/run/m.sock)/d?"},
	{"mysql://u@h/d?ssl-mode=REQUIRED", "u:@tcp(h:3306)/d?tls=skip-verify"},
	{`mysql://u@h/d?ssl={"rejectUnauthorized":true}`, "u:@tcp(h:3306)/d?tls=true"},
	{`mysql://u@h/d?ssl=%7B%22rejectUnauthorized%22:+false%7D`, "u:@tcp(h:3306)/d?tls=skip-verify"},
	{"mysql://u@h/d?sslaccept=strict&connection_limit=5", "u:@tcp(h:3306)/d?tls=true"},
	{"mysql://u@h/d?tls=true&useSSL=false", "u:@tcp(h:3306)/d?tls=true"},
	{"mysql://u@h/d?connect_timeout=3&sql_mode=ANSI&autocommit=0", "u:@tcp(h:3306)/d?timeout=3s&sql_mode=ANSI&autocommit=0"},
	{"u:zq@zq/zq#zq%41@tcp(h)/d", "u:zq@zq/zq#zq%41@tcp(h:3306)/d?"},
	{"u:zq@(h:1)/d", "u:zq@tcp(h:1)/d?"},
	{"file:zq@tcp(h)/d", "file:zq@tcp(h:3306)/d?"},
	{"u:zq@unix(/run/m.sock)/d", "u:zq@unix(/run/m.sock)/d?"},
	{"u:zq@cloudsql(p:r:i)/d", "u:zq@cloudsql(p:r:i)/d?"},
	{"u@/d?parseTime=True&time_zone='Asia/Tokyo'", "u:@tcp(127.0.0.1:3306)/d?parseTime=True&time_zone=%27Asia%2FTokyo%27"},
	{"jdbc:mysql://h:1/d?user=u&password=zq@zq/zq", "u:zq@zq/zq@tcp(h:1)/d?tls=preferred"},
	{
		"jdbc:mysql://u@h/d?useSSL=false&amp;serverTimezone=Asia/Shanghai&amp;connectTimeout=1500&amp;socketTimeout=2000",
		"u:@tcp(h:3306)/d?timeout=1500ms&readTimeout=2000ms&writeTimeout=2000ms&tls=false",
	},
	{"jdbc:mysql://u@h/d?useSSL=true", "u:@tcp(h:3306)/d?tls=skip-verify"},
	{"jdbc:mysql://u@h/d?verifyServerCertificate=true&useSSL=true", "u:@tcp(h:3306)/d?tls=true"},
	{"jdbc:mysql://u@h/d?sslMode=VERIFY_CA&useSSL=false", "u:@tcp(h:3306)/d?tls=true"},
	{"jdbc:mariadb://u@h/d?useSsl=true", "u:@tcp(h:3306)/d?tls=true"},
	{"jdbc:mariadb://u@h/d?useSsl=true&trustServerCertificate=true", "u:@tcp(h:3306)/d?tls=skip-verify"},

	{"postgres://u:zq@h/d", pg + "host=h&dbname=d&user=u&password=zq"},
	{"PostgreSQL+psycopg2://u:zq@zq/zq'zq@h:1/d\n", pg + "host=h&port=1&dbname=d&user=u&password=zq%40zq%2Fzq%27zq"},
	{"postgres://a:1,b/d", pg + "host=a,b&port=1,&dbname=d&target_session_attrs=read-write"},
	{"host=a,b target_session_attrs=any", pg + "host=a,b&target_session_attrs=read-write"},
	{"postgres://localhost/d?host=/run/pg&user=me@corp", pg + "dbname=d&user=me%40corp&host=%2Frun%2Fpg"},
	{"postgres://%2Frun%2Fpg/d?schema=app&pool_max_conns=4", pg + "host=%2Frun%2Fpg&dbname=d&search_path=app"},
	{"postgres://h/d?sslmode=require&supa=base-pooler.x", pg + "host=h&dbname=d&sslmode=require"},
	{"postgres://h/d?pgbouncer=true&schema=public", pg + "host=h&dbname=d&default_query_exec_mode=cache_describe"},
	{"postgres://h/d?options=-c%20a=1+2", pg + "host=h&dbname=d&options=-c%20a%3D1%2B2"},
	{"postgres://h/d?ssl=true", pg + "host=h&dbname=d&sslmode=require"},
	{"postgres://h/d?ssl=true&sslmode=disable", pg + "host=h&dbname=d&sslmode=require"},
	{`postgres://h/d?ssl={"rejectUnauthorized":true}&sslmode=require`, pg + "host=h&dbname=d&sslmode=verify-full"},
	{"postgresql+asyncpg://h/d?ssl=verify-full", pg + "host=h&dbname=d&sslmode=verify-full"},
	{"host=h \n Port = 1 password='zq \\'zq@/zq' dbname=d TimeZone=UTC pool_max_conns=4", pg + "password=zq%20%27zq%40%2Fzq&timezone=UTC&host=h&port=1&dbname=d"},
	{
		"jdbc:postgresql://h/d?user=u&password=zq%26zq&currentSchema=a,b&connectTimeout=3&ApplicationName=my+app&prepareThreshold=0",
		pg + "host=h&dbname=d&user=u&password=zq%26zq&search_path=a,b&application_name=my%20app&connect_timeout=3",
	},
	{"jdbc:postgresql:///d?ssl&loginTimeout=2", pg + "host=localhost&dbname=d&connect_timeout=2&sslmode=verify-full"},
	{"jdbc:postgresql://h/d?ssl=true&sslmode=require", pg + "host=h&dbname=d&sslmode=require"},
	{"jdbc:postgresql://h/d?ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory", pg + "host=h&dbname=d&sslmode=require"},
	{"jdbc:postgresql://h/d?targetServerType=master", pg + "host=h&dbname=d&target_session_attrs=primary"},

	{"sqlite:ids.db", "file:ids.db" + busy},
	{"SQLite3://ids.db", "file:ids.db" + busy},
	{"sqlite:///var/ids.db", "file:/var/ids.db" + busy},
	{"sqlite:////var/ids.db", "file:/var/ids.db" + busy},
	{"sqlite:///./ids.db", "file:./ids.db" + busy},
	{"sqlite:backup(1)/ids.db", "file:backup%281%29/ids.db" + busy},
	{"sqlite+aiosqlite:///ids.db", "file:ids.db" + busy},
	{"jdbc:sqlite:ids.db?busy_timeout=9", "file:ids.db?_busy_timeout=9"},
	{"file:///a%20b.db?_pragma=busy_timeout(1)", "file:/a%20b.db?_pragma=busy_timeout%281%29"},
	{"file:ids.db?_txlock=immediate", "file:ids.db?_txlock=immediate&" + busy[1:]},
}

var refused = []struct{ in, want string }{
	{" \r\n", "empty"},
	{"'mysql://u:zq@h/d", "quote"},
	{"mysql://u:zq@h/d\nmysql://u:zq@g/d", "one line"},
	{"mysql://u:" + strings.Repeat("zq", 3000) + "@h/d", "longer than"},
	{"ids.db", "sqlite:PATH"},
	{"/ids.db", "sqlite:PATH"},
	{"oracle://u:zq@h/d", "not a known form"},
	{"jdbc:mysql:loadbalance://h/d?password=zq", "not a known form"},
	{"DATABASE_URL=postgres://u:zq@h/d", "not a known form"},
	{"u:zq@zq/zq@h", "mysql://USER"},
	{"u:zq@h:3306/d", "mysql://USER"},
	{"mysql://u:zq@zq/zq@h", "%40"},
	{"postgres://u:zq@zq/zq@h", "%40"},
	{"postgres://u:zq@zq?zq=zq@h/d", "%3F"},
	{"mysql://u:zq/d", "USER:PASSWORD@HOST"},
	{"mysql://u:zq@h", "no database name"},
	{"u:zq@tcp(h)/", "no database name"},
	{"mysql://u:zq@a,b/d", "more than one host"},
	{"mysql://u:zq@h/d?socket=/s", "both a host and a socket"},
	{"u:zq@tcp(h)/d?strict=true", "parameter strict"},
	{"u:zq@tcp(h)/d?timeout=soon", "parameter timeout"},
	{"u:zq@tcp(h)/d?parseTime=maybe", "parameter parseTime"},
	{"u:zq@tcp(h)/d?tls=custom", "parameter tls"},
	{"mysql://u:zq@h/d?ssl_ca=ca.pem", "SSL_CERT_FILE"},
	{`mysql://u:zq@h/d?ssl={"ca":"zq"}`, "parameter ssl"},
	{"jdbc:mysql://h/d?trustCertificateKeyStorePassword=zq", "SSL_CERT_FILE"},
	{"jdbc:mysql://h/d?useSSL=maybe", "parameter useSSL"},
	{"jdbc:mysql://h/d?socksProxyHost=p&password=zq", "parameter socksProxyHost"},
	{"jdbc:mysql://h/d?user=u&password=zq&zq", "%26"},
	{"jdbc:mysql://h/d?user=u&password=zq&zq=zq", "%26"},
	{"jdbc:mysql://h/d?user=u&password=zq&timeout=zq", "%26"},
	{"jdbc:mysql://h/d?user=u;password=zq", "NAME=VALUE"},
	{"jdbc:mysql://h/d;user=u;password=zq", "NAME=VALUE"},
	{"jdbc:postgresql://h/d?socketFactory=x&password=zq", "parameter socketFactory"},
	{"jdbc:postgresql://h/d?targetServerType=secondary", "parameter targetServerType"},
	{"postgres://u:zq@h/d?sslmod=require", "parameter sslmod"},
	{"postgres://u:zq@h/d?sslmode=always", "parameter sslmode"},
	{"postgres://u:zq@h/d?gssencmode=require", "parameter gssencmode"},
	{"hostaddr=127.0.0.1 password=zq", "parameter hostaddr"},
	{"host=h password=zq zq", "single quotes"},
	{"host=h dbname= password=zq", "single quotes"},
	{"Host=h;Username=u;Password=zq", "spaces between"},
	{"sqlite:", "start again at 1"},
	{"sqlite://", "start again at 1"},
	{"sqlite::memory:", "start again at 1"},
	{"sqlite:///:memory:", "start again at 1"},
	{"jdbc:sqlite:file::memory:?cache=shared", "start again at 1"},
	{"file:%3Amemory%3A", "start again at 1"},
	{"file:x?mode=memory", "start again at 1"},
	{"file:/x?vfs=memdb", "start again at 1"},
	{"file:x?nolock=1", "same IDs"},
	{"file://server/x", "no host"},
}

// shown returns every way in which v may get printed.
func shown[T any](t *testing.T, v T) string {
	t.Helper()
	var b bytes.Buffer
	fmt.Fprintf(&b, "%v %+v %#v %v", v, v, v, []T{v})
	slog.New(slog.NewJSONHandler(&b, nil)).Info("", "target", v)
	expect.NoError(t, json.NewEncoder(&b).Encode(v))
	return b.String()
}

func checkRefusal(t *testing.T, in string, err error, want string) {
	t.Helper()
	if !errors.Is(err, allot.ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
		t.Errorf("%.80q: got %v, want ErrInvalid with %q and no password", in, err, want)
	}
}

func TestEachSpellingBecomesTheDriversOwnFormAndPrintsWithoutItsPassword(t *testing.T) {
	for _, c := range accepted {
		got, err := dsn.Parse("", c.in)
		if err != nil || got.DSN != c.want {
			t.Errorf("%q:\n got %s, %v\nwant %s", c.in, got.DSN, err, c.want)
		}
		if _, err := driverPassword(got); err != nil {
			t.Errorf("%q: the driver rejects it: %v", c.in, err)
		}
		if s := shown(t, got); strings.Contains(s, secret) {
			t.Errorf("%q leaks its password: %s", c.in, s)
		}
		if again, err := dsn.Parse("", got.DSN); err != nil || again.Driver != got.Driver || again.String() != got.String() {
			t.Errorf("%q: its own form parses to %v, %v", c.in, again, err)
		}
	}
}

func TestARefusalNamesTheRemedyAndNeverThePassword(t *testing.T) {
	for _, c := range refused {
		_, err := dsn.Parse("", c.in)
		checkRefusal(t, c.in, err, c.want)
	}
}

func TestATargetPrintsWhereItPoints(t *testing.T) {
	for in, want := range map[string]string{
		"u:zq@tcp(h)/d":               "mysql://h:3306/d",
		"u:zq@unix(/s)/d":             "mysql://unix(/s)/d",
		"postgres://u:zq@a:1,b:2/d":   "postgres://a:1,b:2/d",
		"sqlite:/a b?c#d%41.db?_fk=1": "sqlite:/a b?c#d%41.db",
	} {
		if got, err := dsn.Parse("", in); err != nil || got.String() != want {
			t.Errorf("%q prints as %v, %v; want %s", in, got, err, want)
		}
	}
}

func TestANamedDriverKeepsItsOwnFormsAndRefusesAnotherDatabases(t *testing.T) {
	if !slices.Contains(sql.Drivers(), "traced") {
		sql.Register("traced", mysql.MySQLDriver{})
	}
	expect.NoError(t, mysql.RegisterTLSConfig("private", &tls.Config{}))
	for _, c := range []struct{ driver, in, want string }{
		{"sqlite", "ids.db\n", "ids.db"},
		{"sqlite", "file::memory:?cache=shared", "file::memory:?cache=shared"},
		{"sqlite", "sqlite:ids.db", "file:ids.db" + busy},
		{"mysql", "/d?tls=private", ":@tcp(127.0.0.1:3306)/d?tls=private"},
		{"pgx", "", ""},
		{"pgx", "registeredConnConfig0", "registeredConnConfig0"},
		{"pgx/v5", "user=u", pg + "user=u"},
		{"traced", "whatever it takes", "whatever it takes"},
	} {
		if got, err := dsn.Parse(c.driver, c.in); err != nil || got.Driver != c.driver || got.DSN != c.want {
			t.Errorf("%+v: got %s %s, %v", c, got.Driver, got.DSN, err)
		}
	}
	for _, c := range []struct{ driver, in, want string }{
		{"mysql", "postgres://u:zq@h/d", "PostgreSQL database"},
		{"sqlite", "u:zq@tcp(h)/d", "MySQL database"},
		{"sqlite", "oracle://u:zq@h/d", "not a known form"},
		{"postgres", "postgres://u:zq@h/d", "pgx/v5/stdlib"},
		{"postgres://u:zq@h/d", "pgx", "no such SQL driver"},
	} {
		_, err := dsn.Parse(c.driver, c.in)
		checkRefusal(t, c.in, err, c.want)
	}
}

func TestAShortLivedProcessPreparesNothingUnlessTheUserChose(t *testing.T) {
	for in, want := range map[string]pgx.QueryExecMode{
		"postgres://h/d":        pgx.QueryExecModeExec,
		"host=h pgbouncer=true": pgx.QueryExecModeExec,
		"host=h default_query_exec_mode=simple_protocol": pgx.QueryExecModeSimpleProtocol,
	} {
		target, err := dsn.Parse("", in)
		if err == nil {
			target, err = dsn.Parse(target.Driver, target.ShortLived().DSN) // as allocator.Open does
		}
		if cfg, pgxErr := pgx.ParseConfig(target.DSN); err != nil || pgxErr != nil || cfg.DefaultQueryExecMode != want {
			t.Errorf("%s: got %s, %v, %v", in, target.DSN, err, pgxErr)
		}
	}
}

func TestAnyPasswordReachesTheIntendedServerOrIsRefused(t *testing.T) {
	piece := rapid.SampledFrom([]string{secret, "1", "@", "/", ":", "?", "#", "&", "=", "%", "+", " ", "'", `\`, "(", ")", ",", "é"})
	rapid.Check(t, func(t *rapid.T) {
		password := strings.Join(rapid.SliceOfN(piece, 1, 8).Draw(t, "password"), "")
		for _, c := range []struct {
			in        string
			mayRefuse bool
		}{
			{"u:" + password + "@tcp(h:1)/d", false},
			{"mysql://" + url.UserPassword("u", password).String() + "@h:1/d", false},
			{"jdbc:postgresql://h:1/d?user=u&password=" + url.QueryEscape(password), false},
			{"mysql://u:" + strings.ReplaceAll(password, "%", "%25") + "@h:1/d", true},
			{"postgres://u:" + strings.ReplaceAll(password, "%", "%25") + "@h:1/d", true},
		} {
			target, err := dsn.Parse("", c.in)
			if err != nil {
				if !c.mayRefuse || strings.Contains(err.Error(), secret) {
					t.Fatalf("%q: %v", c.in, err)
				}
				continue
			}
			got, err := driverPassword(target)
			if err != nil || got != password || !strings.HasSuffix(target.String(), "://h:1/d") {
				t.Fatalf("%q reaches %v with password %q, %v", c.in, target, got, err)
			}
		}
	})
}

func driverPassword(t dsn.Target) (string, error) {
	switch t.Driver {
	case "mysql":
		cfg, err := mysql.ParseDSN(t.DSN)
		if err != nil {
			return "", err
		}
		return cfg.Passwd, nil
	case "pgx":
		cfg, err := pgconn.ParseConfig(t.DSN)
		if err != nil {
			return "", err
		}
		return cfg.Password, nil
	}
	return "", nil
}

func TestSQLiteOpensExactlyTheNamedFileAndWaitsForLocks(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no ? in file names")
	}
	const name = "a b?c#d%41 订.db"
	for _, spell := range []func(dir string) string{
		func(dir string) string { return "sqlite:" + filepath.Join(dir, name) },
		func(dir string) string { return "sqlite://" + filepath.Join(dir, name) + "?_txlock=immediate" },
		func(dir string) string { return (&url.URL{Scheme: "file", Path: filepath.Join(dir, name)}).String() },
		func(string) string { return "sqlite:" + name },
		func(string) string { return "sqlite:~/" + name },
	} {
		dir := t.TempDir()
		t.Chdir(dir)
		t.Setenv("HOME", dir)
		var timeout int
		if err := open(t, spell(dir)).QueryRowContext(t.Context(), "PRAGMA busy_timeout").Scan(&timeout); err != nil || timeout != 5000 {
			t.Errorf("%s: busy_timeout is %d, %v", spell(dir), timeout, err)
		}
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			t.Errorf("%s: %v", spell(dir), err)
		}
	}
}

func TestThreeSlashesAreRefusedWhenTheRelativeFileExists(t *testing.T) {
	t.Chdir(t.TempDir())
	expect.NoError(t, os.WriteFile("app.db", nil, 0o600))
	_, err := dsn.Parse("", "sqlite:///app.db")
	checkRefusal(t, "sqlite:///app.db", err, "sqlite:app.db or sqlite:/app.db")
}

func FuzzParse(f *testing.F) {
	for _, c := range append(accepted, refused...) {
		f.Add(c.in)
	}
	f.Fuzz(func(t *testing.T, in string) {
		target, err := dsn.Parse("", in)
		if err != nil {
			if !errors.Is(err, allot.ErrInvalid) {
				t.Fatalf("%v does not wrap ErrInvalid", err)
			}
			return
		}
		// The driver may reject the result, but must not read another database from it.
		if target.Driver == "mysql" {
			if cfg, err := mysql.ParseDSN(target.DSN); err == nil && !strings.HasSuffix(target.String(), "/"+cfg.DBName) {
				t.Fatalf("%v reaches database %q", target, cfg.DBName)
			}
		}
	})
}
