package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// BenchmarkScale runs the real program on 100,000 tags, and then on a million.
func BenchmarkScale(b *testing.B) {
	for _, kind := range []testdb.Kind{testdb.Postgres, testdb.MySQL, testdb.SQLite} {
		b.Run(string(kind), func(b *testing.B) {
			s := &site{B: b, name: siteNames[kind], db: migrated(b, kind)}
			before := map[string]float64{}
			for _, size := range []struct{ from, to int }{{0, 100_000}, {100_000, 1_000_000}} {
				insertTenants(s, size.from, size.to)
				for _, line := range []string{"tag list", "tag list --json", "tune", "doctor"} {
					took, peak := s.watch("allot " + line)
					cell := fmt.Sprintf("%s, %.0f MB", duration(took), peak)
					if size.from > 0 {
						cell = fmt.Sprintf("%s (%.1f×), %.0f MB", duration(took), took/before[line], peak)
					}
					s.recordAt(size.to, "`"+line+"`", cell)
					before[line] = took
				}
				// A benchmark of its own stops the server before more tags are inserted.
				b.Run(fmt.Sprint("serve-", size.to), func(b *testing.B) { measureServer(&site{B: b, name: s.name, db: s.db}, size.to) })
			}
		})
	}
}

// recordAt puts a result in the table of many tags.
func (s *site) recordAt(tags int, work, cell string) {
	manyTags.set([]string{thousands(tags), work}, s.name, cell)
}

// insertTenants adds tags that have had a day of traffic. One in ten has the limit of an
// int32, and one in a thousand is near it.
func insertTenants(s *site, from, to int) {
	const chunk = 100_000
	digit := "(SELECT 0 AS d UNION ALL SELECT " + strings.Join(strings.Split("123456789", ""), " UNION ALL SELECT ") + ")"
	name := "'tenant-' || n"
	if s.db.Kind == testdb.MySQL {
		name = "CONCAT('tenant-', n)"
	}
	for ; from < to; from += chunk {
		_, err := s.db.Exec(fmt.Sprintf(`INSERT INTO id_generator (biz_tag, max_id, id_limit, usage_ms, usage_seconds, usage_reservations, usage_reserved, usage_issued, usage_starts)
SELECT %s, CASE WHEN n %% 1000 = 0 THEN 2000000000 ELSE n %% 9973 * 1000 END, CASE WHEN n %% 10 = 0 THEN 2147483647 ELSE 0 END, %d, 86400, 20, 20000, 19000, 1
FROM (SELECT %d + a.d + 10 * b.d + 100 * c.d + 1000 * e.d + 10000 * f.d AS n FROM %[4]s a, %[4]s b, %[4]s c, %[4]s e, %[4]s f) numbers`, name, time.Now().UnixMilli(), from, digit))
		expect.NoError(s, err)
	}
}

// watch runs a command, and returns its nanoseconds and the most megabytes that it had
// resident. It reads /proc, because the peak that wait4 reports includes this process's.
func (s *site) watch(line string) (took, peakMB float64) {
	cmd := s.command(line)
	cmd.Stderr = os.Stderr
	start := time.Now()
	expect.NoError(s, cmd.Start())
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case err := <-done:
			expect.NoError(s, err)
			return float64(time.Since(start)), peakMB
		case <-time.After(5 * time.Millisecond):
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)) // the process may have ended
		_, peak, _ := strings.Cut(string(status), "VmHWM:")
		var kB float64
		if _, err := fmt.Sscan(peak, &kB); err == nil {
			peakMB = kB / 1024
		}
	}
}

// measureServer records the slowest scrape and dashboard request from the server's start,
// through its first scan of the tags, to a moment after.
func measureServer(s *site, tags int) {
	sv := s.serve("allot serve --listen")
	slowest := map[string]float64{}
	get := func(path string) []byte {
		start := time.Now()
		reply, err := http.Get(sv.url + path)
		expect.NoError(s, err)
		defer reply.Body.Close()
		body := expect.Value(io.ReadAll(reply.Body))
		expect.Equal(s, path, reply.StatusCode, http.StatusOK)
		slowest[path] = max(slowest[path], float64(time.Since(start)))
		return body
	}
	start := time.Now()
	var scrape []byte
	expect.Eventually(s, "the first scan", func() bool {
		time.Sleep(200 * time.Millisecond)
		get("/v1/status")
		scrape = get("/metrics")
		return bytes.Contains(scrape, []byte("\nallot_survey_timestamp_seconds "))
	})
	s.recordAt(tags, "The server's first scan, in the background", duration(float64(time.Since(start))))
	for _, want := range []string{"allot_database_up 1", fmt.Sprintf(`allot_tags{state="warning"} %d`, tags/1000), fmt.Sprintf(`allot_tags{state="ok"} %d`, tags-tags/1000)} {
		expect.Equal(s, want, bytes.Contains(scrape, []byte("\n"+want+"\n")), true)
	}
	time.Sleep(4 * time.Second) // until the dashboard's cache has expired
	get("/v1/status")
	s.recordAt(tags, "The slowest scrape", duration(slowest["/metrics"]))
	s.recordAt(tags, "The slowest request for the dashboard's data", duration(slowest["/v1/status"]))
	s.recordAt(tags, "The server's memory", fmt.Sprintf("%.0f MB", sv.peakMB(s)))
}
