//go:build unix

// Package load tests real `allot serve` processes under many connections.
package load

import (
	"context"
	"flag"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/allot/allot/e2e/internal/allotcmd"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

var serveLoad = flag.Duration("serve-load", 2*time.Second, "the least time that the server's load test runs for")

func TestMain(m *testing.M) { allotcmd.Main(m) }

// A client takes IDs of one tag over one connection. If its server is gone, it moves
// to the other one.
type client struct {
	tag, path string
	ids       []int64
	answered  atomic.Int64 // replies that held IDs
	refused   int          // replies with status 503
}

func (c *client) run(ctx context.Context, t *testing.T, server, otherServer string) {
	connection := &http.Client{Transport: &http.Transport{}}
	defer connection.CloseIdleConnections()
	for ctx.Err() == nil {
		status, body, err := get(connection, server+c.path)
		if err != nil {
			server, otherServer = otherServer, server
			continue
		}
		if status == http.StatusServiceUnavailable {
			c.refused++
			continue
		}
		for word := range strings.FieldsSeq(body) {
			id, err := strconv.ParseInt(word, 10, 64)
			if err != nil || id < 1 || status != http.StatusOK {
				t.Errorf("%s: status %d: %s", c.path, status, body)
				return
			}
			c.ids = append(c.ids, id)
		}
		c.answered.Add(1)
	}
}

func get(connection *http.Client, url string) (status int, body string, err error) {
	resp, err := connection.Get(url)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data), err
}

// metric returns the value of a Prometheus metric that has no labels.
func metric(t *testing.T, server *allotcmd.Server, name string) float64 {
	t.Helper()
	status, body, err := get(http.DefaultClient, server.URL+"/metrics")
	expect.NoError(t, err)
	match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(body)
	if match == nil {
		t.Fatalf("/metrics answered with status %d and no %s", status, name)
	}
	return expect.Value(strconv.ParseFloat(match[1], 64))
}

func TestServeUnderLoadRepeatsNoIDWhileAServerIsKilledAndTheDatabaseRestarts(t *testing.T) {
	database := testdb.Start(t, testdb.MariaDB)
	shell := allotcmd.NewShell(t, "ALLOT_DSN="+database.NewDB(t).URL)
	killed, survivor := shell.Serve("--migrate"), shell.Serve()
	// The buffer of "order" outlasts the restart. "tight" has no runway, and keeps the database busy.
	shell.Run("allot", "tag", "create", "order")
	shell.Run("allot", "tag", "create", "tight", "--step", "200", "--max-step", "200")
	routes := []struct{ tag, path string }{
		{"order", "/api/segment/get/order"},
		{"order", "/v1/ids/order?count=5&format=text"},
		{"tight", "/api/segment/get/tight"},
	}

	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	clients := make([]*client, 1000)
	first, second := killed.URL, survivor.URL
	for i := range clients {
		route := routes[i%len(routes)]
		clients[i] = &client{tag: route.tag, path: route.path}
		server, otherServer := first, second
		running.Go(func() { clients[i].run(ctx, t, server, otherServer) })
		first, second = second, first
	}
	// A phase lasts a quarter of the time, and until every client has been served in it.
	phase := func() {
		time.Sleep(*serveLoad / 4)
		before := make([]int64, len(clients))
		for i, c := range clients {
			before[i] = c.answered.Load()
		}
		for i, c := range clients {
			expect.Eventually(t, "every client to be served", func() bool { return t.Failed() || c.answered.Load() > before[i]+1 })
		}
	}

	phase()
	killed.Kill()
	phase()
	// A request in progress adds a goroutine to its connection's, so that count may double.
	// The garbage collector's target follows the live heap at once, but resident memory
	// needs a longer run to settle.
	allowedGrowth := map[string]float64{"go_goroutines": 2.1, "go_memstats_next_gc_bytes": 2}
	if *serveLoad >= 30*time.Second {
		allowedGrowth["process_resident_memory_bytes"] = 1.3
	}
	before := map[string]float64{}
	for name := range allowedGrowth {
		before[name] = metric(t, survivor, name)
	}
	reservations := metric(t, survivor, "allot_reservations_total")
	database.Restart()
	phase()
	phase()
	for name, factor := range allowedGrowth {
		after := metric(t, survivor, name)
		t.Logf("%s: %.0f before the restart, %.0f at the end", name, before[name], after)
		if after > factor*before[name] {
			t.Errorf("%s grew more than %v times", name, factor)
		}
	}
	expect.Eventually(t, "a reservation after the restart", func() bool {
		return metric(t, survivor, "allot_reservations_total") > reservations
	})
	stop()
	running.Wait()

	byTag, issued, refused := map[string][]int64{}, 0, 0
	for _, c := range clients {
		byTag[c.tag] = append(byTag[c.tag], c.ids...)
		issued += len(c.ids)
		refused += c.refused
	}
	for tag, ids := range byTag {
		slices.Sort(ids)
		if repeats := len(ids) - len(slices.Compact(ids)); repeats > 0 {
			t.Errorf("%s: %d of %d IDs were repeats", tag, repeats, len(ids))
		}
	}
	t.Logf("%d IDs, and %d replies with status 503", issued, refused)
}
