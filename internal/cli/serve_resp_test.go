//go:build unix

package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// installed returns the path of a program, or of a file that scripts/test puts in
// its cache. Without it the test is skipped, or fails in CI.
func (s site) installed(name string) string {
	s.t.Helper()
	path, err := exec.LookPath(name)
	if cache, _ := os.UserCacheDir(); strings.Contains(name, "/") {
		path = filepath.Join(cache, "allot", name)
		_, err = os.Stat(path)
	}
	if err != nil && os.Getenv("CI")+os.Getenv("ALLOT_TEST_REQUIRE") == "" {
		s.t.Skipf("%v; scripts/test installs it", err)
	}
	expect.NoError(s.t, err)
	return path
}

func (s site) read(file string) string {
	text, err := os.ReadFile(file)
	expect.NoError(s.t, err)
	return string(text)
}

func portOf(url string) string { return url[strings.LastIndex(url, ":")+1:] }

// recipe returns all the code of one language in the manual of the Redis protocol.
func (s site) recipe(language string) (code string) {
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(s.read("../../docs/redis-protocol.md"), -1) {
		code += block[1]
	}
	return code
}

func TestServeRunsTheBlockRecipesOfItsManual(t *testing.T) {
	t.Parallel()
	// From here on, a client that took an ID for a float would repeat it.
	const start = 1 << 60
	for file, command := range map[string]func(site) (program, code string){
		"crowd.py": func(s site) (string, string) {
			return s.installed("python/bin/python"), s.recipe("python") + s.read("testdata/recipes/crowd.py")
		},
		"crowd.mjs": func(s site) (string, string) {
			expect.NoError(s.t, os.Symlink(s.installed("node/node_modules"), filepath.Join(s.dir, "node_modules")))
			return s.installed("node"), s.recipe("js") + s.read("testdata/recipes/crowd.js")
		},
		"Crowd.java": func(s site) (string, string) {
			s.installed("javac")
			return s.installed("java"), s.read("testdata/recipes/Crowd.java") + s.recipe("java")
		},
	} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			program, code := command(s)
			s.run("allot", "tag", "create", "order", "--start", strconv.Itoa(start))
			p := s.serve("--resp", "0")
			s.write(file, strings.ReplaceAll(code, "6380", portOf(p.resp)))
			seen := map[int64]bool{}
			for line := range strings.FieldsSeq(s.run(program, file)) {
				id, err := strconv.ParseInt(line, 10, 64)
				if err != nil || id < start || seen[id] {
					t.Fatalf("%q is not a new ID", line)
				}
				seen[id] = true
			}
			if commands := p.metric(`allot_resp_commands_total{result="ok"}`); len(seen) != 10_000 || commands > 1000 {
				t.Errorf("%d IDs took %.0f commands", len(seen), commands)
			}
		})
	}
}

func TestServeTakesOverALiveRedisCounterAsItsManualSays(t *testing.T) {
	t.Parallel()
	s := newSite(t, "ALLOT_TOKENS="+serveToken+" draw")
	p := s.serve("--resp", "0")
	cli, key := s.installed("redis-cli"), fmt.Sprint("order:id:", time.Now().UnixNano())
	redis, allot := []string{"-u", testdb.Redis(t)}, []string{"-p", portOf(p.resp), "-a", serveToken}
	gives := func(want string, server []string, command ...string) {
		t.Helper()
		if got := s.run(cli, append(server, command...)...); !strings.HasPrefix(got, want) {
			t.Fatalf("%q printed %q, want %q", command, got, want)
		}
	}
	gives("5000000\n", redis, "INCRBY", key, "5000000")
	s.run("allot", "tag", "create", key, "--start", "6000001")
	gives("6000001\n", allot, "INCR", key)
	gives("5000001\n", redis, "INCR", key)
	gives("6000101\n", allot, "-3", "INCRBY", key, "100")
	gives("5000001\n", redis, "GETSET", key, "moved")
	gives("ERR", redis, "INCR", key)

	p.Stop()
	if got := s.run("allot", "next", key); got != "6000102\n" || !p.cmd.ProcessState.Success() {
		t.Errorf("after a clean stop, the next ID is %q:\n%s", got, p.log())
	}
}
