package faults

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
)

// refused reports whether an allocator refuses to start on db. A refusal must
// mention the remedy.
func refused(t *testing.T, db *testdb.DB, remedy string) bool {
	t.Helper()
	a, err := allocator.Open(t.Context(), db.Driver, db.DSN, allocator.Config{})
	if err == nil {
		expect.NoError(t, a.Close())
		return false
	}
	if !errors.Is(err, allot.ErrUnsafe) || !strings.Contains(err.Error(), remedy) {
		t.Fatalf("got %v, want a refusal that mentions %q", err, remedy)
	}
	return true
}

func requireRefusal(t *testing.T, db *testdb.DB, remedy string) {
	t.Helper()
	if !refused(t, db, remedy) {
		t.Fatal("the allocator started")
	}
}

func TestATableThatCannotKeepThePromiseIsRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, change, remedy string
		kinds                []testdb.Kind
	}{
		{"MyISAM", "ENGINE = MyISAM", "InnoDB", []testdb.Kind{testdb.MySQL, testdb.MariaDB}},
		{"no key", "DROP PRIMARY KEY", "PRIMARY KEY", []testdb.Kind{testdb.MySQL, testdb.MariaDB}},
		{"no key", "DROP CONSTRAINT id_generator_pkey", "PRIMARY KEY", []testdb.Kind{testdb.Postgres}},
		{"unlogged", "SET UNLOGGED", "SET LOGGED", []testdb.Kind{testdb.Postgres}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			testdb.Each(t, func(t *testing.T, db *testdb.DB) {
				expect.NoError(t, migrations.Up(t.Context(), db.DB))
				db.MustExec(t, "ALTER TABLE id_generator "+c.change)
				requireRefusal(t, db, c.remedy)
			}, c.kinds...)
		})
	}
}

// MySQL and MariaDB let root write on a read-only replica.
func TestAReplicaIsRefusedEvenToRoot(t *testing.T) {
	onEach(t, servers, func(t *testing.T, k testdb.Kind) {
		primary := startPrimary(t, k)
		replica := primary.addReplica()
		f := newFleet(t, primary.NewDB(t), fixed)
		address := testdb.Proxy(t, primary.Addr)
		running := openAllocator(t, f.db.Via(t, address.Addr))
		f.take(f.start())
		replica.catchUp(primary)
		copied := f.db.Via(t, replica.Addr)
		requireRefusal(t, copied, "primary")

		address.Point(replica.Addr)
		countFault(t, "address moved to a replica")
		ctx, cancel := context.WithTimeout(t.Context(), byPass(2*time.Second, expect.WaitLimit))
		defer cancel()
		if id, err := running.Next(ctx, fixed.name); err == nil {
			t.Errorf("a running allocator reserved %d on the replica", id)
		}
	})
}
