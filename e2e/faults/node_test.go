package faults

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// Clients connect as this user, who can only read and write rows.
const appUser, appPassword = "app", "secret"

// A node is one server of a cluster.
type node struct {
	*testdb.Server
	t     *testing.T
	admin *testdb.DB
	link  *testdb.Network // carries its replication stream, if it has one
}

func newNode(t *testing.T, s *testdb.Server) *node {
	return &node{Server: s, t: t, admin: s.Admin(t)}
}

// startNode starts a server with default settings but for flags.
func startNode(t *testing.T, k testdb.Kind, flags ...string) *node {
	if k == testdb.MySQL {
		flags = append(flags, "--performance-schema=OFF") // it slows every start
	}
	return newNode(t, testdb.Start(t, k, flags...))
}

// startServer starts a server that clients can use.
func startServer(t *testing.T, k testdb.Kind, flags ...string) *node {
	n := startNode(t, k, flags...)
	n.addAppUser()
	return n
}

// startPrimary starts a server that replicas can follow.
func startPrimary(t *testing.T, k testdb.Kind, flags ...string) *node {
	if k != testdb.Postgres {
		flags = append(flags, "--log-bin=binlog")
	}
	return startServer(t, k, flags...)
}

// startHost is startServer for scenarios that also run on SQLite, where the server is
// nil. newDB makes an empty database in either case.
func startHost(t *testing.T, k testdb.Kind, flags ...string) (server *node, newDB func(testing.TB) *testdb.DB) {
	if k == testdb.SQLite {
		return nil, func(t testing.TB) *testdb.DB { return testdb.New(t, k) }
	}
	server = startServer(t, k, flags...)
	return server, server.NewDB
}

func (n *node) addAppUser() {
	if n.Kind == testdb.Postgres {
		n.admin.MustExec(n.t, fmt.Sprintf("CREATE USER %s PASSWORD '%s' IN ROLE pg_read_all_data, pg_write_all_data", appUser, appPassword))
		return
	}
	n.admin.MustExec(n.t, fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'", appUser, appPassword))
	n.admin.MustExec(n.t, "GRANT SELECT, INSERT, UPDATE, DELETE ON *.* TO "+appUser)
}

// addReplica starts a read-only server that follows n asynchronously.
func (n *node) addReplica(flags ...string) *node {
	t := n.t
	link := testdb.Proxy(t, n.Addr)
	host, port, err := net.SplitHostPort(link.Addr)
	expect.NoError(t, err)
	var replica *node
	if n.Kind == testdb.Postgres {
		replica = newNode(t, n.StartStandby(append(flags, fmt.Sprintf("--primary_conninfo=host=%s port=%s user=postgres", host, port), "--wal_retrieve_retry_interval=200ms")...))
	} else {
		replica = startNode(t, n.Kind, append(flags, "--log-bin=binlog", "--log-slave-updates", "--read-only", "--server-id="+port)...)
		change := "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %s, SOURCE_USER = 'root', SOURCE_CONNECT_RETRY = 1"
		if n.Kind == testdb.MariaDB {
			change = strings.NewReplacer("REPLICATION SOURCE", "MASTER", "SOURCE", "MASTER").Replace(change)
		}
		replica.admin.MustExec(t, fmt.Sprintf(change, host, port))
		replica.admin.MustExec(t, "START REPLICA")
	}
	replica.link = link
	return replica
}

// catchUp waits until n has applied all that primary has committed so far.
func (n *node) catchUp(primary *node) {
	n.t.Helper()
	marker := "marker_" + strings.ToLower(rand.Text())
	primary.admin.MustExec(n.t, "CREATE SCHEMA "+marker)
	expect.Eventually(n.t, "the replica to catch up", func() bool {
		return n.admin.Int(n.t, "SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name = ?", marker) == 1
	})
}

// stall lets n catch up with primary, and then cuts off its replication.
func (n *node) stall(primary *node) {
	n.t.Helper()
	n.catchUp(primary)
	n.link.BlackHole()
}

// promote makes n a primary. Whatever has not reached it is lost.
func (n *node) promote() {
	n.t.Helper()
	n.link.Cut()
	if n.Kind == testdb.Postgres {
		if n.admin.Int(n.t, "SELECT pg_promote()::int") != 1 {
			n.t.Fatalf("the standby was not promoted:\n%s", n.Log())
		}
		return
	}
	for _, statement := range []string{"STOP REPLICA", "RESET REPLICA ALL", "SET GLOBAL read_only = 0"} {
		n.admin.MustExec(n.t, statement)
	}
}

// status returns a MySQL or MariaDB status variable.
func (n *node) status(name string) (value string) {
	n.t.Helper()
	expect.NoError(n.t, n.admin.QueryRow("SHOW GLOBAL STATUS LIKE '"+name+"'").Scan(&name, &value))
	return value
}

// dump returns a database as its server's own tool backs it up.
func (n *node) dump(database string) []byte {
	switch n.Kind {
	case testdb.Postgres:
		return n.tool(nil, "pg_dump", "--create", database)
	case testdb.MySQL:
		return n.tool(nil, "mysqldump", "--single-transaction", "--set-gtid-purged=OFF", "--databases", database)
	default:
		return n.tool(nil, "mariadb-dump", "--single-transaction", "--databases", database)
	}
}

func (n *node) load(dump []byte) {
	if n.Kind == testdb.Postgres {
		n.tool(dump, "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1")
		return
	}
	n.tool(dump, string(n.Kind))
}

// drop removes a database, so that a dump can take its place.
func (n *node) drop(database string) {
	if n.Kind == testdb.Postgres {
		database += " WITH (FORCE)"
	}
	n.admin.MustExec(n.t, "DROP DATABASE "+database)
}

// reload replaces a database with a dump of it.
func (n *node) reload(database string, dump []byte) {
	n.awaitNextSecond()
	n.drop(database)
	n.load(dump)
}

// coldCopy copies the data directory between a clean shutdown and a restart.
func (n *node) coldCopy() string {
	n.Stop()
	defer n.Restart()
	return n.CopyData()
}

// putBack kills the server, and starts it on a snapshot of its data.
func (n *node) putBack(snapshot string) {
	n.Kill()
	n.awaitNextSecond()
	n.RestartOn(snapshot)
}

// awaitNextSecond keeps a test from being faster than any real restore. MySQL and
// MariaDB give their start time, and a table's creation time, in whole seconds.
func (n *node) awaitNextSecond() {
	if n.Kind != testdb.Postgres {
		time.Sleep(time.Second)
	}
}

func (n *node) tool(input []byte, name string, args ...string) []byte {
	n.t.Helper()
	login := []string{"--no-defaults", "--user=root"}
	if n.Kind == testdb.Postgres {
		login = []string{"--username=postgres"}
	}
	cmd := testdb.Command(n.t, n.Kind, name, append(append(login, "--host=127.0.0.1", fmt.Sprint("--port=", n.Port)), args...)...)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		n.t.Fatalf("%s: %v\n%s", name, err, &stderr)
	}
	return out
}
