//go:build unix

package load

import (
	"context"
	"flag"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/allot/allot/internal/testdb"
)

var serveLoad = flag.Duration("serve-load", 2*time.Second, "the least time that the server's load test runs for")

// A loadClient draws over one connection, and moves to the other server if its own is gone.
type loadClient struct {
	path     string
	ids      []int64
	answered atomic.Int64
	refused  int
}

func (c *loadClient) run(ctx context.Context, t *testing.T, servers [2]string, at int) {
	client := http.Client{Transport: &http.Transport{}}
	defer client.CloseIdleConnections()
	for ctx.Err() == nil {
		resp, err := client.Get(servers[at] + c.path)
		var body []byte
		if err == nil {
			body, err = io.ReadAll(resp.Body)
			resp.Body.Close()
		}
		switch {
		case err != nil:
			at = 1 - at
			continue
		case resp.StatusCode == http.StatusServiceUnavailable:
			c.refused++
			continue
		}
		for word := range strings.FieldsSeq(string(body)) {
			id, err := strconv.ParseInt(word, 10, 64)
			if err != nil || id < 1 || resp.StatusCode != http.StatusOK {
				t.Errorf("%s: status %d: %s", c.path, resp.StatusCode, body)
				return
			}
			c.ids = append(c.ids, id)
		}
		c.answered.Add(1)
	}
}

func TestServeUnderLoadRepeatsNoIDWhileAServerIsKilledAndTheDatabaseRestarts(t *testing.T) {
	database := testdb.Start(t, testdb.MariaDB)
	dsn := database.NewDB(t).URL
	killed, survivor := serve(t, dsn, "--migrate"), serve(t, dsn)
	// One tag rides the restart out. The other has no runway, and keeps the database busy.
	run(t, dsn, "tag", "create", "order")
	run(t, dsn, "tag", "create", "tight", "--step", "200", "--max-step", "200")
	paths := []string{"/api/segment/get/order", "/v1/ids/order?count=5&format=text", "/api/segment/get/tight"}

	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	clients := make([]loadClient, 1000)
	for i := range clients {
		clients[i].path = paths[i%len(paths)]
		running.Go(func() { clients[i].run(ctx, t, [2]string{killed.url, survivor.url}, i%2) })
	}
	// A phase lasts a quarter of the time, and until every client has been served in it.
	phase := func() {
		time.Sleep(*serveLoad / 4)
		before := make([]int64, len(clients))
		for i := range clients {
			before[i] = clients[i].answered.Load()
		}
		for i := range clients {
			eventually(t, "every client to be served", func() bool { return t.Failed() || clients[i].answered.Load() > before[i]+1 })
		}
	}

	phase()
	killed.Kill()
	phase()
	// The collector's target follows the live heap at once. Resident memory takes longer to settle.
	measures := map[string]float64{"go_goroutines": 0, "go_memstats_next_gc_bytes": 0}
	if *serveLoad >= 30*time.Second {
		measures["process_resident_memory_bytes"] = 0
	}
	for name := range measures {
		measures[name] = survivor.metric(name)
	}
	reservations := survivor.metric("allot_reservations_total")
	database.Restart()
	phase()
	phase()
	for name, before := range measures {
		slack := map[string]float64{"go_goroutines": 2.1, "go_memstats_next_gc_bytes": 2, "process_resident_memory_bytes": 1.3}[name] // a request in progress adds a goroutine
		after := survivor.metric(name)
		if t.Logf("%s: %.0f before the restart, %.0f at the end", name, before, after); after > slack*before {
			t.Errorf("%s is not flat", name)
		}
	}
	if survivor.metric("allot_reservations_total") <= reservations {
		t.Error("nothing was reserved after the restart")
	}
	stop()
	running.Wait()

	byTag, refused := map[bool][]int64{}, 0
	for i := range clients {
		tight := strings.HasSuffix(clients[i].path, "tight")
		byTag[tight] = append(byTag[tight], clients[i].ids...)
		refused += clients[i].refused
	}
	for _, ids := range byTag {
		slices.Sort(ids)
		if repeats := len(ids) - len(slices.Compact(ids)); repeats > 0 {
			t.Errorf("%d of %d IDs were repeats", repeats, len(ids))
		}
	}
	t.Logf("%d IDs, and %d replies with status 503", len(byTag[true])+len(byTag[false]), refused)
}
