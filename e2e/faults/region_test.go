package faults

import (
	"context"
	"slices"
	"testing"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/testdb"
)

func TestARegionThatFailsOverWhileAnotherIsDownSharesNoIDWithIt(t *testing.T) {
	onEach(t, byPass([]testdb.Kind{testdb.Postgres}, servers), func(t *testing.T, k testdb.Kind) {
		schemes := []*scheme{buffered, fixed, rated, ordered, tickets, viaRedis, snowflakes, regionalSerials, control}
		newRegion := func(server *node, number int64) *fleet {
			f := newFleet(t, server.NewDB(t), schemes...)
			withAllocator(t, f.db, func(a *allocator.Allocator, ctx context.Context) error {
				return a.SetRegion(ctx, allocator.Region{Number: number, FirstWorker: 512 * number, LastWorker: 512*number + 511})
			})
			return f
		}
		eastServer, westPrimary := startServer(t, k), startPrimary(t, k)
		westReplica, westAddress := westPrimary.addReplica(), testdb.Proxy(t, westPrimary.Addr)
		east, west := newRegion(eastServer, 0), newRegion(westPrimary, 1)
		inEast, inWest := east.start(), west.startAt(westAddress.Addr)
		east.take(inEast)
		west.take(inWest)
		traffic := east.load(inEast, inWest)

		eastServer.Kill()
		countFault(t, "one region's database killed")
		westReplica.stall(westPrimary)
		west.loseCommitsAndResume("stalled replica promoted in the other region", func() { west.failOver(westPrimary, westReplica) })
		westAddress.Point(westReplica.Addr)
		west.takeRetrying(inWest)
		eastServer.Restart()
		east.runShortLivedClient()
		east.takeRetrying(inEast)
		_ = traffic.stop() // callers may see errors while their region has no database

		for _, s := range schemes {
			both := &History{runs: slices.Concat(east.histories[s].runs, west.histories[s].runs)}
			// Both controls count from 1.
			if v := both.Check(); (v.Duplicates > 0) != (s == control) {
				t.Errorf("%s: %d duplicates over both regions: %s", s.name, v.Duplicates, v.Example)
			}
			if s.check != nil {
				s.check(t, both)
			}
		}
	})
}
