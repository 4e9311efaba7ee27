package testdb

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sethvargo/go-retry"
)

// GaleraFlags returns the flags that make a MariaDB server a Galera node, and the
// address that later nodes name as their peer. With no peers, the node founds a
// cluster. Call [Server.AwaitSynced] once it has started.
func GaleraFlags(t testing.TB, peers ...string) (flags []string, peerAddr string) {
	t.Helper()
	peerAddr = loopback(Port(t))
	return []string{
		"--wsrep-on", "--wsrep-provider=" + galeraLibrary(t), "--binlog-format=ROW", "--innodb-autoinc-lock-mode=2",
		"--wsrep-node-name=" + peerAddr, "--wsrep-node-address=" + peerAddr,
		"--wsrep-cluster-address=gcomm://" + strings.Join(peers, ","),
		fmt.Sprintf("--wsrep-provider-options=gmcast.listen_addr=tcp://%s;ist.recv_addr=%s;gcache.size=16M", peerAddr, loopback(Port(t))),
		"--wsrep-sst-receive-address=" + loopback(Port(t)),
	}, peerAddr
}

// StartGalera starts a node with [GaleraFlags], and waits until it has joined.
func StartGalera(t testing.TB, peers ...string) (node *Server, peerAddr string) {
	t.Helper()
	flags, peerAddr := GaleraFlags(t, peers...)
	node = Start(t, MariaDB, flags...)
	node.AwaitSynced()
	return node, peerAddr
}

// AwaitSynced waits until a Galera node has joined its cluster. Until then it
// refuses queries, and may drop connections.
func (s *Server) AwaitSynced() {
	s.t.Helper()
	admin := s.Admin(s.t)
	defer func() { _ = admin.Close() }()
	err := retry.Do(context.Background(), retry.WithMaxDuration(waitLimit, retry.NewConstant(50*time.Millisecond)), func(ctx context.Context) error {
		var name, state string
		err := admin.QueryRowContext(ctx, "SHOW STATUS LIKE 'wsrep_local_state_comment'").Scan(&name, &state)
		if err == nil && state != "Synced" {
			err = fmt.Errorf("its state is %s", state)
		}
		return retry.RetryableError(err)
	})
	if err != nil {
		s.t.Fatalf("waiting for the Galera node to join: %v", err)
	}
}

// galeraLibrary returns the path of MariaDB's wsrep provider. If that is not
// installed, the test ends as it does in [New].
func galeraLibrary(t testing.TB) string {
	t.Helper()
	for _, root := range []string{"/", unpacked()} {
		if paths, _ := filepath.Glob(filepath.Join(root, "usr/lib*/galera*/libgalera_smm.so")); len(paths) > 0 {
			return paths[0]
		}
	}
	check(t, fmt.Errorf("galera-4 is %w", errMissing))
	return ""
}
