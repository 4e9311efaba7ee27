package allocator_test

import (
	"context"
	"database/sql"
	"regexp"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
	"github.com/allot/allot/sqlgen"
)

// An Aurora reader sets innodb_read_only, and not read_only.
func TestAServerWithReadOnlyInnoDBIsRefused(t *testing.T) {
	t.Parallel()
	server := testdb.Start(t, testdb.MariaDB)
	db := server.NewDB(t)
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	server.Stop()
	server.Restart("--innodb-read-only")
	_, err := allocator.Open(t.Context(), db.Driver, db.DSN, quiet)
	expect.Error(t, err, allot.ErrUnsafe, "read-only")
}

// A trigger stands in for a proxy, which sends such errors in place of the server's reply.
func TestAProxysErrorIsRetriedLikeAnyOutage(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		a := openWith(t, db, db.DSN, allocator.Config{Timeout: 2 * time.Second, Logger: quiet.Logger})
		db.MustExec(t, "CREATE TRIGGER proxy BEFORE UPDATE ON id_generator FOR EACH ROW SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 9001")
		expect.Error(t, nextErr(t, a, "t"), allot.ErrUnavailable)
		expect.Equal(t, "retried", a.Stats().Retries > 0, true)
		db.MustExec(t, "DROP TRIGGER proxy")
		expect.Eventually(t, "an ID", func() bool { return nextErr(t, a, "t") == nil })
	}, testdb.MariaDB)
}

// Neon runs with fsync off, and restarts the server each time that it wakes.
func TestPostgresWithoutFsyncFailsOverAtEachStart(t *testing.T) {
	t.Parallel()
	server := testdb.Start(t, testdb.Postgres, "--fsync=off")
	db := server.NewDB(t)
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	expect.Equal(t, "failovers at first", open(t, db).Stats().Failovers, 0)
	server.Stop()
	server.Restart()
	expect.Equal(t, "failovers after a clean restart", open(t, db).Stats().Failovers, 1)
}

func TestAStatementBasedReplicaGetsEveryReservation(t *testing.T) {
	t.Parallel()
	primary := testdb.Start(t, testdb.MariaDB, "--log-bin=binlog", "--binlog-format=STATEMENT", "--server-id=1", "--sync-binlog=1")
	replica := testdb.Start(t, testdb.MariaDB, "--server-id=2")
	replica.Admin(t).MustExec(t, "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_USER = 'root', MASTER_PORT = "+primary.Addr[len("127.0.0.1:"):])
	replica.Admin(t).MustExec(t, "START REPLICA")
	db := primary.NewDB(t)
	expect.NoError(t, migrations.Up(t.Context(), db.DB))
	a := open(t, db)
	expect.NoError(t, a.CreateTag(t.Context(), allocator.Tag{Name: "t", Step: 10, MaxStep: 10}))
	takeConcurrently(t, 100, a, open(t, db))
	expect.NoError(t, a.Warm(t.Context(), insertTags(t, db, 20)...))
	expect.NoError(t, a.AdvanceTag(t.Context(), "t", 5000))
	const state = "SELECT CONCAT(SUM(max_id), '/', SUM(paid_id), '/', MAX(notice), '/', (SELECT server_name FROM allot_history)) FROM id_generator"
	copied := db.Via(t, replica.Addr)
	expect.Eventually(t, "the replica agrees", func() bool {
		var got string
		return copied.QueryRow(state).Scan(&got) == nil && got == db.Text(t, state)
	})
}

func TestADeadlineInAnOrderedCallIsAnOutage(t *testing.T) {
	each(t, func(t *testing.T, db *testdb.DB) {
		network := testdb.Proxy(t, db.Addr)
		a := open(t, db.Via(t, network.Addr))
		network.Cut()
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		_, err := a.Ordered("t").Next(ctx)
		expect.Error(t, err, allot.ErrUnavailable)
		expect.Error(t, err, context.DeadlineExceeded)
	}, testdb.Postgres)
}

// Percona XtraDB Cluster is Galera under MySQL, and so skips the part of migration 4
// that is for MariaDB's Galera. MariaDB stands in for it, with that part cut out.
func TestAGaleraClusterThatMigration4DidNotRecognizeHasNoFailover(t *testing.T) {
	t.Parallel()
	node, _ := testdb.StartGalera(t)
	db := node.NewDB(t)
	script, err := sqlgen.Schema(sqlgen.MariaDB)
	expect.NoError(t, err)
	cut := regexp.MustCompile(`(?s)/\*M! \(SELECT CONCAT\('galera:'.*?\*/`).ReplaceAllString(script, "")
	expect.Equal(t, "the part was cut", len(cut) < len(script), true)
	dba, err := sql.Open(db.Driver, db.With("multiStatements=true"))
	expect.NoError(t, err)
	defer dba.Close()
	_, err = dba.Exec(cut)
	expect.NoError(t, err)
	expect.Equal(t, "the history names a cluster", db.Text(t, "SELECT cluster_name FROM allot_history") != "", true)
	expect.Equal(t, "failovers", open(t, db).Stats().Failovers, 0)
}
