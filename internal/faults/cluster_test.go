package faults

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net"
	"strings"
	"testing"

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
	must(t, err)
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
	eventually(n.t, "the replica to catch up", func() bool {
		return n.admin.Int(n.t, "SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name = ?", marker) == 1
	})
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
	must(n.t, n.admin.QueryRow("SHOW GLOBAL STATUS LIKE '"+name+"'").Scan(&name, &value))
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

// startGalera starts a three-node Galera cluster.
func startGalera(t *testing.T) []*node {
	var nodes []*node
	var peers []string
	for i := range 3 {
		addr := fmt.Sprint("127.0.0.1:", testdb.Port(t))
		n := startNode(t, testdb.MariaDB,
			"--wsrep-on", "--wsrep-provider="+testdb.GaleraLibrary(t), "--binlog-format=ROW", "--innodb-autoinc-lock-mode=2",
			fmt.Sprint("--server-id=", i+1), fmt.Sprint("--wsrep-node-name=node", i+1), "--wsrep-node-address="+addr,
			"--wsrep-cluster-address=gcomm://"+strings.Join(peers, ","),
			fmt.Sprintf("--wsrep-provider-options=gmcast.listen_addr=tcp://%s;ist.recv_addr=127.0.0.1:%d;gcache.size=16M", addr, testdb.Port(t)),
			fmt.Sprint("--wsrep-sst-receive-address=127.0.0.1:", testdb.Port(t)),
		)
		eventually(t, "the node to join", func() bool { // it drops connections while it does
			var name, state string
			return n.admin.QueryRow("SHOW STATUS LIKE 'wsrep_local_state_comment'").Scan(&name, &state) == nil && state == "Synced"
		})
		nodes, peers = append(nodes, n), append(peers, addr)
	}
	if size := nodes[0].status("wsrep_cluster_size"); size != "3" {
		t.Fatalf("the cluster has %s nodes", size)
	}
	nodes[0].addAppUser()
	return nodes
}
