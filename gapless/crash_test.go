package gapless_test

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/allot/allot"
	"github.com/allot/allot/gapless"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

var (
	tenants = flag.Int("tenants", 80, "how many tenants the crash test has")
	writers = flag.Int("writers", 8, "how many writers the crash test has, across its two clients")
	crashOn = flag.String("crash-on", "", "the one database for the crash test (default all four)")
)

// With these in its environment, the test binary is a client process.
const (
	clientDriver = "ALLOT_GAPLESS_DRIVER"
	clientDSN    = "ALLOT_GAPLESS_DSN"
)

// runClient sells until it is killed or its input ends. Each writer goes through a
// share of the tenants, in step with a writer of the other client, and every third
// sale is for one of ten busy tenants. One sale in five is rolled back.
func runClient(driver, dsn string) {
	flag.Parse()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	_ = mysql.SetLogger(&mysql.NopLogger{}) // it would report each broken connection
	ctx := context.Background()
	s, err := connect(ctx, driver, dsn, gapless.Config{Name: "invoice"})
	for errors.Is(err, allot.ErrUnavailable) {
		time.Sleep(20 * time.Millisecond)
		s, err = connect(ctx, driver, dsn, gapless.Config{Name: "invoice"})
	}
	if err != nil {
		log.Fatal(err)
	}
	share := *writers / 2
	for writer := range share {
		go func() {
			random := rand.New(rand.NewPCG(uint64(os.Getpid()), uint64(writer)))
			for next := writer; ; {
				tenant, keep := next%*tenants, random.IntN(5) > 0
				if random.IntN(3) == 0 {
					tenant = random.IntN(10)
				}
				if err := s.sell(ctx, sql.LevelDefault, fmt.Sprint("tenant ", tenant), keep); err != nil {
					time.Sleep(20 * time.Millisecond) // the database is down
				} else if keep && tenant == next%*tenants {
					next += share
				}
			}
		}()
	}
	select {}
}

// startClient returns a function that ends the client as kill -9 does.
func startClient(t *testing.T, db *testdb.DB) (kill func()) {
	cmd := exec.Command(os.Args[0], fmt.Sprint("-tenants=", *tenants), fmt.Sprint("-writers=", *writers))
	cmd.Env, cmd.Stderr = append(os.Environ(), clientDriver+"="+db.Driver, clientDSN+"="+appDSN(db)), t.Output()
	_, err := cmd.StdinPipe() // closes if this process dies
	expect.NoError(t, err)
	expect.NoError(t, cmd.Start())
	kill = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	t.Cleanup(kill)
	return kill
}

// The full size is: go test ./gapless -run Killed -timeout 1h -tenants 50000 -writers 32
func TestKilledClientsAndAKilledDatabaseLeaveNoGap(t *testing.T) {
	for _, kind := range []testdb.Kind{testdb.MySQL, testdb.MariaDB, testdb.Postgres, testdb.SQLite} {
		if *crashOn != "" && *crashOn != string(kind) {
			continue
		}
		t.Run(string(kind), func(t *testing.T) {
			db, crash := testdb.New(t, testdb.SQLite), func() {} // SQLite is killed with its client
			if kind != testdb.SQLite {
				server := testdb.Start(t, kind)
				db, crash = server.NewDB(t), func() { server.Restart() }
			}
			s := newShop(t, db, gapless.Config{})
			s.SetMaxIdleConns(0)
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(*tenants)*4*time.Second)
			defer cancel()
			await := func(served int) {
				for n := 0; n < served; time.Sleep(time.Duration(*tenants) * 20 * time.Microsecond) {
					expect.NoError(t, s.GetContext(ctx, &n, "SELECT COUNT(*) FROM allot_gapless_counters WHERE last_number > 0"))
				}
			}

			killFirst, killSecond := startClient(t, db), startClient(t, db)
			await(*tenants / 4)
			killFirst()
			killFirst = startClient(t, db)
			await(*tenants / 2)
			crash()
			await(*tenants)
			killFirst()
			killSecond()

			if kind != testdb.SQLite {
				// A commit that a killed client had sent may still be landing. Wait for its lock.
				expect.NoError(t, expect.ErrorOf(s.Exec("UPDATE allot_gapless_counters SET first_number = 1")))
			}
			served, invoices := s.wantOneToN(t)
			if served != *tenants {
				t.Errorf("%d of %d tenants have invoices", served, *tenants)
			}
			t.Logf("%d tenants hold %d invoices, each numbered 1 to N", served, invoices)
		})
	}
}
