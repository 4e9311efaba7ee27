//go:build unix

package cli

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

const serveToken = "draw-0123456789abcdef"

// A site is a home directory and an environment for real allot processes.
type site struct {
	t   *testing.T
	dir string
	env []string
}

func newSite(t *testing.T, env ...string) site {
	dir := t.TempDir()
	base := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "XDG_DATA_HOME=" + dir, "GORACE=atexit_sleep_ms=0"}
	return site{t, dir, append(base, env...)}
}

func (s site) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

// run returns the output of a program that must succeed.
func (s site) run(name string, args ...string) string {
	s.t.Helper()
	var stderr strings.Builder
	cmd := s.command(name, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s %q: %v\n%s%s", name, args, err, out, &stderr)
	}
	return string(out)
}

// A serverProcess is a running `allot serve`.
type serverProcess struct {
	site
	*testdb.Process
	cmd     *exec.Cmd
	url     string
	resp    string // the URL of the Redis protocol, if that is on
	client  *http.Client
	logFile string
}

// serve starts a server on a free port, with further flags.
func (s site) serve(flags ...string) *serverProcess {
	s.t.Helper()
	return s.start(append([]string{"serve", "--listen", "0", "--log", "json"}, flags...)...)
}

// start runs allot with args, and waits until its log says that it is serving.
func (s site) start(args ...string) *serverProcess {
	s.t.Helper()
	log, err := os.CreateTemp(s.dir, "log")
	expect.NoError(s.t, err)
	defer log.Close()
	p := &serverProcess{site: s, client: http.DefaultClient, logFile: log.Name()}
	p.cmd = s.command("allot", args...)
	p.cmd.Stderr = log
	p.Process = testdb.Spawn(s.t, p.cmd)
	expect.Eventually(s.t, "the server", func() bool {
		select {
		case <-p.Done():
			s.t.Fatalf("the server ended:\n%s", p.log())
		default:
		}
		log := p.log()
		p.url = regexp.MustCompile(`https?://127\.0\.0\.1:\d+`).FindString(log)
		p.resp = regexp.MustCompile(`"resp":"(.*?)"|$`).FindStringSubmatch(log)[1]
		return p.url != ""
	})
	return p
}

func (p *serverProcess) log() string {
	text, err := os.ReadFile(p.logFile)
	expect.NoError(p.t, err)
	return string(text)
}

// get returns the body of a reply whose status and body together match pattern.
func (p *serverProcess) get(path, token, pattern string) string {
	p.t.Helper()
	req, err := http.NewRequest(http.MethodGet, p.url+path, nil)
	expect.NoError(p.t, err)
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := p.client.Do(req)
	expect.NoError(p.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	expect.NoError(p.t, err)
	if got := fmt.Sprintf("%d %s", resp.StatusCode, body); !regexp.MustCompile(pattern).MatchString(got) {
		p.t.Fatalf("GET %s: %.300q does not match %s", path, got, pattern)
	}
	return string(body)
}

func (p *serverProcess) metric(name string) float64 {
	p.t.Helper()
	match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(p.get("/metrics", "", "(?m)^"+name))
	value, err := strconv.ParseFloat(match[1], 64)
	expect.NoError(p.t, err)
	return value
}

func TestServeRunsOnTheDefaultDatabaseAndHandsIDsBackWhenStopped(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	p := s.serve()
	p.get("/", "", `^200 <!doctype html>`)
	p.get("/api/segment/get/order", "", `^500 .*unknown tag`)
	s.run("allot", "tag", "create", "order")
	p.get("/api/segment/get/order", "", `^200 1$`)
	p.Stop()
	if !p.cmd.ProcessState.Success() {
		t.Errorf("%v:\n%s", p.cmd.ProcessState, p.log())
	}
	if got := s.run("allot", "next", "order"); got != "2\n" {
		t.Errorf("the next ID is %q", got)
	}
}

func TestServeGivesEverySchemeOnEveryDatabase(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		s := newSite(t, "ALLOT_DSN="+db.URL, "ALLOT_KEY="+strings.Repeat("2b", 16),
			"ALLOT_REDIS="+testdb.Redis(t), fmt.Sprintf("ALLOT_REDIS_PREFIX=serve-%s-%d:", db.Kind, time.Now().UnixNano()))
		p := s.serve("--migrate", "--tickets", "--snowflake", "--layout", "leaf", "--opaque", " order = 12 Digits", "--opaque-prefix", "order = ord")
		s.run("allot", "serial", "bill", "--format", "B-{yyyy}-{n:4}")
		s.run("allot", "tag", "create", "order")
		p.get("/v1/opaque/order?format=text", "", "^200 1 "+s.run("allot", "opaque", "encode", "order", "1", "--digits", "12")+"$")
		p.get("/v1/opaque/order/encode/1?format=text&alphabet=prefixed", "", "^200 "+s.run("allot", "opaque", "encode", "order", "1", "--prefix", "ord")+"$")
		p.get("/v1/ids/order?mode=ordered", "", `^200 {"ids":\["1001"\]}`)
		p.get("/v1/ids/order?mode=redis&count=2", "", `^200 {"ids":\["1002","1003"\]}`)
		p.get("/v1/tickets?count=2", "", `^200 {"ids":\["\d+","\d+"\]}`)
		p.get("/v1/serials/bill", "", `^200 {"ids":\["B-\d{4}-0002"\]}`)
		id := p.get("/api/snowflake/get/order", "", `^200 \d{19}$`)
		p.get("/decodeSnowflakeId?snowflakeId="+id, "", `^200 .*"workerId":"\d+"`)
		expect.Eventually(p.t, "the lease", func() bool { return strings.Contains(p.get("/v1/status", "", "^200"), `"leases":{"items":[{"worker"`) })
	})
}

func TestServeListensBeyondLoopbackOnlyWhenExposed(t *testing.T) {
	for address, loopback := range map[string]bool{
		" 8080\n": true, "127.0.0.1:8080": true, "[::1]:8080": true, ":8080": false, "0.0.0.0:8080": false, "[::]:8080": false, "192.0.2.1:80": false,
	} {
		_, closed := resolve("--listen", address, false)
		if _, exposed := resolve("--listen", address, true); exposed != nil || (closed == nil) != loopback {
			t.Errorf("%q: %v, and when exposed %v", address, closed, exposed)
		}
	}
}

func TestServeRunsTheSnippetsOfItsManual(t *testing.T) {
	t.Parallel()
	s := newSite(t, "ALLOT_TOKENS="+serveToken+" draw", "TOKEN="+serveToken)
	s.run("allot", "tag", "create", "order")
	p := s.serve()
	manual, err := os.ReadFile("../../docs/server.md")
	expect.NoError(s.t, err)
	_, clients, _ := strings.Cut(string(manual), "\n## Clients\n")
	for _, client := range []struct {
		language, want string
		program        []string
	}{
		{"sh", "1\n2\n3\n", []string{"curl", "sh", "-ec"}},
		{"python", "[4, 5, 6]\n", []string{"python3", "python3", "-c"}},
		{"js", "[ '7', '8', '9' ]\n", []string{"node", "node", "--input-type=module", "-e"}},
	} {
		if _, err := exec.LookPath(client.program[0]); err != nil && os.Getenv("CI")+os.Getenv("ALLOT_TEST_REQUIRE") == "" {
			t.Skip(err)
		}
		_, snippet, _ := strings.Cut(clients, "```"+client.language+"\n")
		snippet, _, _ = strings.Cut(snippet, "```")
		if !strings.Contains(snippet, "http://localhost:8080") {
			t.Fatalf("the %s snippet does not call the server: %q", client.language, snippet)
		}
		args := append(client.program[2:], strings.ReplaceAll(snippet, "http://localhost:8080", p.url))
		if got := s.run(client.program[1], args...); got != client.want {
			t.Errorf("the %s snippet printed %q, want %q", client.language, got, client.want)
		}
	}
}
