package bench

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/remote"
)

type server struct {
	url string
	pid int
}

// serve starts a command whose last argument is the address to listen on.
func (s *site) serve(line string) server {
	addr := fmt.Sprint("127.0.0.1:", testdb.Port(s))
	cmd := s.command(line + " " + addr)
	process := testdb.Spawn(s, cmd)
	s.Cleanup(process.Stop)
	for range 500 {
		if reply, err := http.Get("http://" + addr + "/readyz"); err == nil {
			_ = reply.Body.Close()
			return server{"http://" + addr, cmd.Process.Pid}
		}
		time.Sleep(20 * time.Millisecond)
	}
	s.Fatalf("%s did not start", line)
	return server{}
}

// peakMB returns the most memory that the server has had resident.
func (sv server) peakMB(tb testing.TB) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", sv.pid))
	expect.NoError(tb, err)
	kB, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	expect.NoError(tb, err)
	return kB / 1024
}

// load runs wrk, and returns the nanoseconds between replies and their 99.9th percentile latency.
func load(tb testing.TB, url string, connections, seconds int) (each, tail float64) {
	out, err := exec.Command("wrk", "-t1", fmt.Sprint("-c", connections), fmt.Sprint("-d", seconds), "-s", "summary.lua", url).Output()
	expect.NoError(tb, err)
	var replies, elapsed, failed float64
	_, err = fmt.Sscan(string(regexp.MustCompile(`summary (.*)`).FindSubmatch(out)[1]), &replies, &elapsed, &failed, &tail)
	if err != nil || failed > 0 {
		tb.Fatalf("%s: %v\n%s", url, err, out)
	}
	return 1000 * elapsed / replies, 1000 * tail
}

// remote returns a tag's sequence through the server. The tag has a max rate of 10^10,
// since hundreds of millions of IDs a second are past the default budget.
func (s *site) remote(sv server) *dualbuffer.Sequence {
	expect.NoError(s, s.alloc.EnsureTag(s.Context(), allocator.Tag{Name: "remote", MaxRate: flatOut}))
	source, err := remote.New([]string{sv.url}, remote.Config{})
	expect.NoError(s, err)
	pool, err := dualbuffer.New(source, dualbuffer.Config{})
	expect.NoError(s, err)
	s.Cleanup(func() { _ = pool.Close() })
	return pool.Sequence("remote")
}

func BenchmarkServer(b *testing.B) {
	s := newSite(b, testdb.MySQL, false)
	allot, empty := s.serve("allot serve --listen"), s.serve("empty")
	routes := []struct {
		table         *targetTable
		name, url     string
		rounds, tails [][2]float64
	}{
		{table: headlines, name: "HTTP, one ID a request, 64 connections", url: allot.url + "/v1/ids/segment"},
		{table: served, name: "HTTP, one ID a request, on Leaf's route", url: allot.url + "/api/segment/get/segment"},
		{table: served, name: "For scale: a handler that only sends such a reply", url: empty.url + "/fixed"},
	}
	for range 13 {
		base, baseTail := load(b, empty.url+"/v1/ids/segment", 64, 1)
		for i := range routes {
			r := &routes[i]
			ours, tail := load(b, r.url, 64, 1)
			r.rounds, r.tails = append(r.rounds, [2]float64{ours, base}), append(r.tails, [2]float64{tail, baseTail})
		}
	}
	for _, r := range routes {
		ours, base := median(r.rounds)
		tail, baseTail := median(r.tails)
		// net/http alone costs about a tenth to send such a reply, as the last route shows.
		r.table.speedRatio(r.name+" (p99.9 "+duration(tail)+")", ours, "empty handler (p99.9 "+duration(baseTail)+")", base, 0.78)
	}
	each, tail := load(b, allot.url+"/v1/ids/segment?count=1000", 64, 3)
	headlines.atLeast("HTTP, 1,000 IDs a request (p99.9 "+duration(tail)+")", 1e6/each, 20, "%.1f M IDs/s")
	served.atMost("The server's peak resident memory", allot.peakMB(b), 40, "%.0f MB")

	seq := s.remote(allot)
	for _, callers := range []int{1, 64} {
		ours, base := careful.compare(nextLoop(b, seq).among(callers), bareAdd().among(callers))
		served.timeRatio("`remote`, "+plural(callers, "caller"), ours, "atomic add", base, 1.5)
	}
}

func BenchmarkHTTP(b *testing.B) {
	eachSite(b, func(s *site) {
		allot, empty := s.serve("allot serve --tickets --snowflake --opaque segment=18digits --listen"), s.serve("empty")
		for _, connections := range []int{1, 256} {
			base, _ := load(s, empty.url, connections, 1)
			for _, route := range [][2]string{
				{"segment", "ids/segment"}, {"ordered", "ids/ordered?mode=ordered"}, {"ticket", "tickets"}, {"serial", "serials/serial"},
				{"Redis", "ids/redis?mode=redis"}, {"Snowflake", "snowflakes"}, {"UUIDv7", "uuids"}, {"opaque", "opaque/segment"},
			} {
				ours, _ := load(s, allot.url+"/v1/"+route[1], connections, 1)
				s.record("HTTP", route[0]+", "+plural(connections, "connection"), "an empty handler", rate, ours, base)
			}
			if connections > 1 {
				ours, _ := load(s, allot.url+"/v1/ids/segment?count=1000", connections, 1)
				s.record("HTTP", "segment, 1,000 IDs a request", "an empty reply an ID", rate, ours/1000, base)
			}
		}
		seq := s.remote(allot)
		nextLoop(s.B, seq)(1e8) // past the cold start
		for _, callers := range []int{1, 256} {
			ours, base := brief.atLeast(callers).compare(nextLoop(s.B, seq).among(callers), bareAdd().among(callers))
			s.record("`remote`", "segment, "+plural(callers, "caller"), "atomic add", rate, ours, base)
		}
	})
}
