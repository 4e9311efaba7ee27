package faults

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

func await(t *testing.T, what string, event <-chan struct{}) {
	t.Helper()
	select {
	case <-event:
	case <-time.After(expect.WaitLimit):
		t.Fatalf("waited %v for %s", expect.WaitLimit, what)
	}
}

func TestASegmentWhoseReplyIsLostIsDropped(t *testing.T) {
	onEach(t, servers, func(t *testing.T, k testdb.Kind) {
		f := newFleet(t, startServer(t, k).NewDB(t), fixed)
		network := testdb.Proxy(t, f.addr)
		c := f.startAt(network.Addr)
		f.take(c)
		skipped := func() int64 {
			ids, highest := f.histories[fixed].Issued()
			return highest - ids
		}
		for range byPass(2, 5) {
			before := skipped()
			expect.Eventually(t, "a segment to be dropped", func() bool { // the trap may catch a mere read
				dropped := network.DropReply(fixed.name)
				f.take(c)
				await(t, "a request that names the tag", dropped)
				f.take(c)
				return skipped() > before
			})
			countFault(t, "reservation's reply lost")
			if n := skipped() - before; n != 10 {
				t.Fatalf("%d IDs were skipped, want one segment of 10", n)
			}
		}
	})
}

// A reservation holds no lock across a round trip, but a change of settings does. Here
// neither its COMMIT nor the closing of its connection reaches the server. So the row
// stays locked until the server itself gives up on the transaction.
func TestAProcessThatVanishesHoldingTheRowBlocksNobodyForLong(t *testing.T) {
	onEach(t, servers, func(t *testing.T, k testdb.Kind) {
		f := newFleet(t, startServer(t, k).NewDB(t), fixed)
		network := testdb.Proxy(t, f.addr)
		victim, other := openAllocator(t, f.db.Via(t, network.Addr)), f.start()
		defer network.Heal() // or the victim would wait as it closes
		f.take(other)

		var change sync.WaitGroup
		var changeErr error
		limit := int64(1 << 50)
		expect.Eventually(t, "the row to be left locked", func() bool { // the trap may catch a heartbeat
			network.Heal()
			change.Wait()
			stranded := network.StrandAt(testdb.Commit)
			limit++
			change.Go(func() { changeErr = victim.SetTag(t.Context(), fixed.name, allocator.TagChange{Limit: &limit}) })
			await(t, "a commit", stranded)
			network.BlackHole()
			_, err := f.db.Exec("SELECT max_id FROM id_generator FOR UPDATE NOWAIT")
			return err != nil
		})
		countFault(t, "black hole at COMMIT")

		f.take(other)
		if change.Wait(); !errors.Is(changeErr, allot.ErrUnavailable) {
			t.Errorf("a change through a black hole gave %v, want ErrUnavailable", changeErr)
		}
		network.Heal()
		expect.Eventually(t, "the victim to recover", func() bool {
			id, err := victim.Next(t.Context(), fixed.name)
			if err == nil {
				f.histories[fixed].Record(0, runsOf(id))
			}
			return err == nil
		})
		f.take(other)
	})
}

func TestAPoolOfDeadConnectionsCostsOneTimeoutNotOneEach(t *testing.T) {
	onEach(t, servers, func(t *testing.T, k testdb.Kind) {
		const dead = 30 // a timeout for each would outlast expect.WaitLimit
		f := newFleet(t, startServer(t, k).NewDB(t), fixed)
		network := testdb.Proxy(t, f.addr)
		pool := f.db.Via(t, network.Addr)
		pool.SetMaxIdleConns(dead)
		a, err := allocator.New(t.Context(), pool.DB, allocator.Config{})
		expect.NoError(t, err)
		defer func() { _ = a.Close() }()
		defer network.Heal()
		var release []func() error
		for range dead {
			conn, err := pool.Conn(t.Context())
			expect.NoError(t, err)
			release = append(release, conn.Close)
		}
		for _, f := range release {
			expect.NoError(t, f())
		}

		network.Strand()
		countFault(t, "pooled connections silenced")
		start := time.Now()
		expect.Eventually(t, "a live connection", func() bool {
			id, err := a.Next(t.Context(), fixed.name)
			if err == nil {
				f.histories[fixed].Record(0, runsOf(id))
			}
			return err == nil
		})
		t.Log("recovered in", time.Since(start))
	})
}
