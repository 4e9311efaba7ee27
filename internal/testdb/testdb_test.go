package testdb_test

import (
	"context"
	"database/sql"
	"testing"
	"time"

	"github.com/allot/allot/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func counter(t *testing.T, db *testdb.DB) {
	t.Helper()
	db.MustExec(t, "CREATE TABLE c (n BIGINT)")
	db.MustExec(t, "INSERT INTO c VALUES (?)", 7)
}

func wantCount(t *testing.T, db *testdb.DB, want int64) {
	t.Helper()
	if got := db.Int(t, "SELECT n FROM c WHERE n > ?", 0); got != want {
		t.Fatalf("n = %d, want %d", got, want)
	}
}

func answers(db *testdb.DB) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	_, err := db.ExecContext(ctx, "SELECT 1")
	return err == nil
}

func TestEachDatabaseIsItsOwnAndItsDSNReachesIt(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		counter(t, db)
		counter(t, testdb.New(t, db.Kind))
		param := map[string]string{"mysql": "parseTime=true", "pgx": "application_name=x", "sqlite": "_pragma=busy_timeout(1)"}[db.Driver]
		pool, err := sql.Open(db.Driver, db.With(param))
		if err != nil {
			t.Fatal(err)
		}
		defer pool.Close()
		if _, err := pool.Exec("UPDATE c SET n = 8"); err != nil {
			t.Fatal(err)
		}
		wantCount(t, db, 8)
	})
}

func TestANewUserHasOnlyWhatIsGranted(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		counter(t, db)
		user, password := db.NewUser(t)
		db.MustExec(t, "GRANT SELECT ON c TO "+user)
		reader := db.As(t, user, password)
		wantCount(t, reader, 7)
		if _, err := reader.Exec("DELETE FROM c"); err == nil {
			t.Fatal("the reader could delete")
		}
	}, testdb.MySQL, testdb.MariaDB, testdb.Postgres)
}

func TestAPrivateServerPausesDiesAndComesBackWithItsData(t *testing.T) {
	for _, k := range []testdb.Kind{testdb.MySQL, testdb.MariaDB, testdb.Postgres} {
		t.Run(string(k), func(t *testing.T) {
			t.Parallel()
			s := testdb.Start(t, k)
			db := s.NewDB(t)
			counter(t, db)
			s.Pause()
			if answers(db) {
				t.Fatal("it answered while paused")
			}
			s.Resume()
			wantCount(t, db, 7)
			s.Kill()
			if answers(db) {
				t.Fatal("it answered when dead")
			}
			s.Restart()
			wantCount(t, db.Via(t, s.Addr), 7)
		})
	}
}

func TestACopyOfTheDataHoldsWhatWasCommittedBeforeIt(t *testing.T) {
	for _, k := range []testdb.Kind{testdb.MariaDB, testdb.Postgres} {
		t.Run(string(k), func(t *testing.T) {
			t.Parallel()
			s := testdb.Start(t, k)
			db := s.NewDB(t)
			counter(t, db)
			data := s.CopyData()
			db.MustExec(t, "UPDATE c SET n = 8")
			wantCount(t, db.Via(t, testdb.StartOn(t, k, data).Addr), 7)
			wantCount(t, db, 8)
			s.RestartOn(data)
			wantCount(t, db.Via(t, s.Addr), 7)
		})
	}
}

func TestPgBouncerLeadsToTheSameDatabase(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	counter(t, db)
	wantCount(t, testdb.StartPgBouncer(t, db), 7)
}

func TestADroppedReplyFailsACommitThatTookEffect(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		counter(t, db)
		network := testdb.Proxy(t, db.Addr)
		dropped := network.DropReply(testdb.Commit)
		tx, err := db.Via(t, network.Addr).BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelReadCommitted})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := tx.Exec("UPDATE c SET n = 8"); err != nil {
			t.Fatal(err)
		}
		if tx.Commit() == nil {
			t.Fatal("the commit was acknowledged")
		}
		<-dropped
		wantCount(t, db, 8)
	}, testdb.MySQL, testdb.Postgres)
}

func TestANetworkFailsAndHeals(t *testing.T) {
	direct := testdb.New(t, testdb.MariaDB)
	counter(t, direct)
	network := testdb.Proxy(t, direct.Addr)
	db := direct.Via(t, network.Addr)
	for name, fault := range map[string]func(){
		"cut": network.Cut, "black hole": network.BlackHole, "latency": func() { network.Latency(time.Second) },
	} {
		wantCount(t, db, 7)
		fault()
		if answers(db) {
			t.Errorf("%s: the server answered", name)
		}
		network.Heal()
	}
	wantCount(t, db, 7)
}

func TestADatabaseIsDroppedWhileAnotherSessionSendsBinaryData(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		go db.Exec("DO SLEEP(5), _binary'\x90\xbf\xb0'") //nolint:errcheck // it is killed with its database
		time.Sleep(200 * time.Millisecond)
		var name string
		t.Run("other", func(t *testing.T) { name = testdb.New(t, db.Kind).Name })
		if db.Int(t, "SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name = ?", name) != 0 {
			t.Fatal("the database is still there")
		}
	}, testdb.MySQL, testdb.MariaDB)
}
