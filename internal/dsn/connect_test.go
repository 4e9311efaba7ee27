package dsn_test

import (
	"database/sql"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/allot/allot/internal/dsn"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

const awkward = "p@ss/w#rd: 100%?+(é)"

func open(t *testing.T, s string) *sql.DB {
	t.Helper()
	target, err := dsn.Parse("", s)
	expect.NoError(t, err)
	db, err := target.Open(t.Context())
	expect.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// postgresWithPasswords starts a server that checks passwords, which the shared one does not.
func postgresWithPasswords(t *testing.T) *testdb.DB {
	server := testdb.Start(t, testdb.Postgres)
	const rules = "host all postgres all trust\nhost all all all scram-sha-256\n"
	expect.NoError(t, os.WriteFile(filepath.Join(server.Data, "pg_hba.conf"), []byte(rules), 0o600))
	server.Restart()
	return server.NewDB(t)
}

func TestEachSpellingLogsInWithAnAwkwardPassword(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		if db.Kind == testdb.Postgres {
			db = postgresWithPasswords(t)
		}
		user, _ := db.NewUser(t)
		host, port, _ := net.SplitHostPort(db.Addr)
		fill := strings.NewReplacer("LOGIN", user, "RAW", awkward, "ADDR", db.Addr, "HOST", host, "PORT", port, "NAME", db.Name,
			"BOTH", url.UserPassword(user, awkward).String(), "FORM", url.QueryEscape(awkward)).Replace
		setup := []string{"ALTER USER LOGIN IDENTIFIED BY 'RAW'", "GRANT SELECT ON NAME.* TO LOGIN"}
		who := "SELECT CONCAT(SUBSTRING_INDEX(CURRENT_USER(), '@', 1), '/', DATABASE())"
		spellings := []string{
			"LOGIN:RAW@tcp(ADDR)/NAME?parseTime=true&loc=Asia/Shanghai",
			"mysql://LOGIN:RAW@ADDR/NAME",
			" 'MariaDB+pymysql://BOTH@ADDR/NAME?charset=utf8mb4'\r\n",
			"jdbc:mysql://ADDR/NAME?user=LOGIN&password=FORM&serverTimezone=UTC&characterEncoding=UTF-8&connectTimeout=60000",
		}
		if db.Kind == testdb.Postgres {
			setup = []string{"ALTER USER LOGIN PASSWORD 'RAW'"}
			who = "SELECT current_user || '/' || current_database()"
			spellings = []string{
				"host=HOST port=PORT user=LOGIN password='RAW' dbname=NAME TimeZone=Asia/Shanghai",
				"postgres://LOGIN:RAW@ADDR/NAME",
				" \"PostgreSQL+psycopg://BOTH@ADDR/NAME\"\r\n",
				"jdbc:postgresql://ADDR/NAME?user=LOGIN&password=FORM&currentSchema=public&reWriteBatchedInserts=true",
			}
		}
		for _, statement := range setup {
			expect.Value(db.ExecContext(t.Context(), fill(statement)))
		}
		for _, s := range spellings {
			var got string
			if err := open(t, fill(s)).QueryRowContext(t.Context(), who).Scan(&got); err != nil || got != user+"/"+db.Name {
				t.Errorf("%q reaches %q, %v", s, got, err)
			}
		}
		if open(t, strings.Replace(fill(spellings[0]), awkward, "wrong", 1)).PingContext(t.Context()) == nil {
			t.Error("the server takes any password, so this test shows nothing")
		}
	}, testdb.MySQL, testdb.MariaDB, testdb.Postgres)
}

func TestADSNThatAsksForTLSNeverConnectsWithoutIt(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		base, _, _ := strings.Cut(db.URL, "?")
		param, cipher := "useSSL=true", "SHOW SESSION STATUS LIKE 'Ssl_cipher'"
		if db.Kind == testdb.Postgres {
			param, cipher = "ssl=true", "SELECT '', COALESCE(cipher, '') FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
		}
		var name, got string
		err := open(t, fmt.Sprintf("jdbc:%s?%s", base, param)).QueryRowContext(t.Context(), cipher).Scan(&name, &got)
		if got == "" && (err == nil || !strings.Contains(strings.ToLower(err.Error()), "tls")) {
			t.Errorf("neither encrypted nor refused for TLS: %v", err)
		}
	}, testdb.MySQL, testdb.MariaDB, testdb.Postgres)
}
