package connect_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/connect"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// with adds parameters to a URL.
func with(url, params string) string {
	if strings.Contains(url, "?") {
		return url + "&" + params
	}
	return url + "?" + params
}

// expectID does what a service does at start, and checks its first ID.
func expectID(t *testing.T, driver, url string, want int64) {
	t.Helper()
	db, err := connect.Open(t.Context(), url)
	expect.NoError(t, err)
	defer db.Close()
	expect.NoError(t, migrations.Up(t.Context(), db))
	a, err := allocator.Open(t.Context(), driver, url, allocator.Config{})
	expect.NoError(t, err)
	defer a.Close()
	expect.NoError(t, a.EnsureTag(t.Context(), allocator.Tag{Name: "order"}))
	if id, err := a.Next(t.Context(), "order"); err != nil || id != want {
		t.Fatalf("%s: got %d, %v; want %d", url, id, err, want)
	}
}

// expectMistake checks that both ways to connect blame the string, and not the server.
func expectMistake(t *testing.T, url, word string) {
	t.Helper()
	_, fromConnect := connect.Open(t.Context(), url)
	_, fromAllocator := allocator.Open(t.Context(), "", url, allocator.Config{})
	for _, err := range []error{fromConnect, fromAllocator} {
		if !errors.Is(err, allot.ErrInvalid) || errors.Is(err, allot.ErrUnavailable) || !strings.Contains(err.Error(), word) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v; want ErrInvalid with %q and no password", url, err, word)
		}
	}
}

func TestTheStringsOfOtherFrameworksReachOneCounter(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		urls := []string{db.URL, " " + db.URL + "\r\n", "jdbc:" + db.URL}
		switch db.Kind {
		case testdb.Postgres:
			urls = append(urls, with(db.URL, "pool_max_conns=4"), with(db.URL, "supa=base-pooler.x"), with(db.URL, "schema=public&connection_limit=1"))
		case testdb.MySQL, testdb.MariaDB:
			urls = append(urls, db.DSN, strings.Replace(db.DSN, "@tcp(", "@(", 1), with(db.URL, "charset=utf8mb4&parseTime=True&loc=Asia/Tokyo&pool=5"))
		}
		for i, url := range urls {
			expectID(t, "", url, int64(2*i+1))
			expectID(t, db.Driver, url, int64(2*i+2))
			if name, err := connect.DriverName(url); err != nil || name != db.Driver {
				t.Errorf("%s: the driver is %q, %v", url, name, err)
			}
		}
	})
}

func TestPrismasStringWorksThroughPgBouncerAndNeverReachesAnotherSchema(t *testing.T) {
	t.Parallel()
	direct := testdb.New(t, testdb.Postgres)
	direct.MustExec(t, "CREATE SCHEMA ids")
	url := testdb.StartPgBouncer(t, direct).URL
	expectID(t, "", with(url, "pgbouncer=true&schema=public"), 1)
	expectID(t, "", with(url, "pgbouncer=true&schema=public"), 2)
	expectMistake(t, with(url, "pgbouncer=true&schema=ids"), "ALTER ROLE")
	expectMistake(t, with(url, "schema=public"), "pgbouncer=true")
	expectMistake(t, with(url, "work_mem=1MB"), "work_mem")
}

func TestSeveralHostsWithAStandbyFirstLeadToThePrimary(t *testing.T) {
	t.Parallel()
	primary := testdb.Start(t, testdb.Postgres)
	db := primary.NewDB(t)
	standby := primary.StartStandby()
	expect.NoError(t, db.Via(t, standby.Addr).PingContext(t.Context())) // it has the database, so only its role rules it out
	expectID(t, "", strings.Replace(db.URL, primary.Addr, standby.Addr+","+primary.Addr, 1), 1)
	expectID(t, "pgx", fmt.Sprintf("host=127.0.0.1,127.0.0.1 port=%d,%d user=postgres dbname=%s", standby.Port, primary.Port, db.Name), 2)
}

func TestAPermanentMistakeIsInvalidAndNamed(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		if db.Kind == testdb.SQLite {
			notes := filepath.Join(t.TempDir(), "notes.txt")
			expect.NoError(t, os.WriteFile(notes, []byte(strings.Repeat("text\n", 100)), 0o600))
			expectMistake(t, "sqlite:"+notes, "not a database")
			expectMistake(t, db.URL+"/below/a/file", "unable to open")
			expectMistake(t, db.URL+"?_txlock=never", "_txlock")
			return
		}
		expectMistake(t, with(db.URL, "no_such_setting=1"), "no_such_setting")
		expectMistake(t, strings.Replace(db.URL, db.Name, "allot_absent", 1), "allot_absent")
		expectMistake(t, regexp.MustCompile(`//.*@`).ReplaceAllString(db.URL, "//allot_nobody:hunter2@"), "allot_nobody")
		expectMistake(t, strings.Replace(db.URL, db.Addr, "127.0.0.1:70000", 1), "port")
		if db.Kind == testdb.Postgres {
			expectMistake(t, with(db.URL, "statement_timeout=soon"), "statement_timeout")
			expectMistake(t, with(db.URL, "password=a'hunter2&sslpassword=hunter2&connect_timeout=soon"), "connect_timeout")
		} else {
			expectMistake(t, with(db.URL, "sql_mode=LENIENT"), "sql_mode")
			expectMistake(t, with(db.URL, "charset=klingon"), "klingon")
		}
		// No test server has a certificate that the system trusts.
		expectMistake(t, with(db.URL, `ssl={"rejectUnauthorized":true}`), "sslmode or tls")
	})
}

func TestAServerThatHangsUpIsAnOutage(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	defer listener.Close()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_ = conn.Close()
		}
	}()
	for _, scheme := range []string{"mysql", "postgres"} {
		_, err := connect.Open(t.Context(), scheme+"://app:hunter2@"+listener.Addr().String()+"/shop")
		if !errors.Is(err, allot.ErrUnavailable) || errors.Is(err, allot.ErrInvalid) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", scheme, err)
		}
	}
}

func TestConnectingCompilesNoDriver(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".", "../allocator").Output()
	expect.NoError(t, err)
	if found := regexp.MustCompile(`.*(go-sql-driver|jackc|modernc|redis|goose).*`).FindAllString(string(out), -1); len(found) > 0 || len(out) == 0 {
		t.Fatalf("they depend on %v", found)
	}
}

func ExampleOpen() {
	ctx := context.Background()
	db, err := connect.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	if err := migrations.Up(ctx, db); err != nil {
		log.Fatal(err)
	}
}
