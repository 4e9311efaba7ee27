package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// output returns the number that a pattern finds in what a program prints.
func output(tb testing.TB, pattern string, cmd *exec.Cmd) float64 {
	out, err := cmd.CombinedOutput()
	match := regexp.MustCompile(pattern).FindSubmatch(out)
	if err != nil || match == nil {
		tb.Fatalf("%s: %v\n%s", cmd.Path, err, out)
	}
	number, err := strconv.ParseFloat(string(match[1]), 64)
	expect.NoError(tb, err)
	return number
}

// incrLoad runs redis-benchmark on 64 connections, and returns the nanoseconds
// between replies. That program fails at the first error reply.
func incrLoad(tb testing.TB, port, depth, commands int) float64 {
	return commandLoad(tb, port, "INCR order", 64, depth, commands)
}

func commandLoad(tb testing.TB, port int, command string, connections, depth, commands int) float64 {
	args := strings.Fields(fmt.Sprintf("-h 127.0.0.1 -p %d -c %d -P %d -n %d --csv %s", port, connections, depth, commands, command))
	return 1e9 / output(tb, `"`+command+`","([\d.]+)"`, exec.Command("redis-benchmark", args...))
}

// sending returns the nanoseconds between the replies to a command, over about half a second.
func sending(tb testing.TB, port int, command string, connections int) float64 {
	warmUp := max(4*connections, 50)
	commands := int(5e8 / commandLoad(tb, port, command, connections, 1, warmUp))
	return commandLoad(tb, port, command, connections, 1, max(commands, warmUp))
}

// BenchmarkRedisKeys takes every scheme through the Redis protocol.
func BenchmarkRedisKeys(b *testing.B) {
	eachSite(b, func(s *site) {
		port, redis := testdb.Port(s), testdb.StartRedis(s).Port
		s.serve(fmt.Sprint("allot serve --snowflake --resp ", port, " --listen"))
		const baseline = "`INCR` on Redis"
		for _, connections := range []int{1, 256} {
			base := sending(s, redis, "INCR order", connections)
			for _, key := range [][2]string{{"segment", "segment"}, {"ordered", "ordered:ordered"}, {"serial", "serial:serial"}, {"Snowflake", "snowflake:"}} {
				s.record("Redis protocol", key[0]+", "+plural(connections, "connection"), baseline, rate, sending(s, port, "INCR "+key[1], connections), base)
			}
			if connections == 1 {
				s.record("Redis protocol", "segment, `INCRBY` 1,000, 1 connection", baseline, rate, sending(s, port, "INCRBY segment 1000", 1)/1000, base)
			}
		}
	})
}

// pythonTime runs the manual's Python recipe and example, and returns the
// nanoseconds that an expression then takes.
func pythonTime(tb testing.TB, port int, expression string, calls int) float64 {
	manual, err := os.ReadFile("../docs/redis-protocol.md")
	expect.NoError(tb, err)
	var code string
	for _, block := range regexp.MustCompile("(?s)```python\n(.*?)```").FindAllSubmatch(manual, -1) {
		code += strings.ReplaceAll(string(block[1]), "6380", strconv.Itoa(port))
	}
	code += fmt.Sprintf("import timeit\nprint('seconds', timeit.timeit(%q, globals=globals(), number=%d))", expression, calls)
	cache, err := os.UserCacheDir()
	expect.NoError(tb, err)
	python := filepath.Join(cache, "allot/python/bin/python") // from scripts/tools.sh
	return 1e9 * output(tb, `seconds (\S+)`, exec.Command(python, "-c", code)) / float64(calls)
}

func BenchmarkRedisProtocol(b *testing.B) {
	s := newSite(b, testdb.MySQL, false)
	expect.NoError(b, s.alloc.CreateTag(b.Context(), allocator.Tag{Name: "order"}))
	port := testdb.Port(b)
	s.serve(fmt.Sprint("allot serve --resp ", port, " --listen"))
	redis := testdb.StartRedis(b).Port

	for _, row := range []struct {
		name  string
		depth int
		least float64
	}{
		{"Redis protocol, `INCR`, 64 connections", 1, 0.9},
		{"Redis protocol, `INCR`, pipelined 64 deep", 64, 0.75},
	} {
		commands := int(1e9 / incrLoad(b, redis, row.depth, 10_000*row.depth)) // for about a second
		rounds := make([][2]float64, 7)
		for i := range rounds {
			rounds[i] = [2]float64{incrLoad(b, port, row.depth, commands), incrLoad(b, redis, row.depth, commands)}
		}
		ours, base := median(rounds)
		headlines.speedRatio(row.name, ours, "Redis", base, row.least)
	}

	const incr = "client(0).incr('order')"
	headlines.atLeast("One Python thread, block recipe (one `INCR` an ID: "+rate(pythonTime(b, port, incr, 10_000))+")",
		1e3/pythonTime(b, port, "orders.next()", 3_000_000), 1, "%.1f M/s")
}
