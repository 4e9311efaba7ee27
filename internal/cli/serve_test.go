//go:build unix

package cli

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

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

func (s site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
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

func (s site) until(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("still waiting for %s", what)
		}
	}
}

// A served is a running `allot serve`.
type served struct {
	site
	*testdb.Process
	cmd     *exec.Cmd
	url     string
	client  *http.Client
	logFile string
}

func (s site) serve(args ...string) *served {
	s.t.Helper()
	log, err := os.CreateTemp(s.dir, "log")
	s.check(err)
	defer log.Close()
	p := &served{site: s, client: http.DefaultClient, logFile: log.Name()}
	p.cmd = s.command("allot", append([]string{"serve", "--listen", "0", "--log", "json"}, args...)...)
	p.cmd.Stderr = log
	p.Process = testdb.Spawn(s.t, p.cmd)
	s.until("the server", func() bool {
		select {
		case <-p.Done():
			s.t.Fatalf("the server ended:\n%s", p.log())
		default:
		}
		p.url = regexp.MustCompile(`https?://127\.0\.0\.1:\d+`).FindString(p.log())
		return p.url != ""
	})
	return p
}

func (p *served) log() string {
	text, err := os.ReadFile(p.logFile)
	p.check(err)
	return string(text)
}

// get returns the body of a reply whose status and body together match pattern.
func (p *served) get(path, token, pattern string) string {
	p.t.Helper()
	req, err := http.NewRequest(http.MethodGet, p.url+path, nil)
	p.check(err)
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := p.client.Do(req)
	p.check(err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	p.check(err)
	if got := fmt.Sprintf("%d %s", resp.StatusCode, body); !regexp.MustCompile(pattern).MatchString(got) {
		p.t.Fatalf("GET %s: %.300q does not match %s", path, got, pattern)
	}
	return string(body)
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
		p := s.serve("--migrate", "--tickets", "--snowflake", "--layout", "leaf", "--opaque", " order = 12 Digits")
		s.run("allot", "serial", "bill", "--format", "B-{yyyy}-{n:4}")
		s.run("allot", "tag", "create", "order")
		p.get("/v1/opaque/order?format=text", "", "^200 1 "+s.run("allot", "opaque", "encode", "order", "1", "--digits", "12")+"$")
		p.get("/v1/ids/order?mode=ordered", "", `^200 {"ids":\["1001"\]}`)
		p.get("/v1/ids/order?mode=redis&count=2", "", `^200 {"ids":\["1002","1003"\]}`)
		p.get("/v1/tickets?count=2", "", `^200 {"ids":\["\d+","\d+"\]}`)
		p.get("/v1/serials/bill", "", `^200 {"ids":\["B-\d{4}-0002"\]}`)
		id := p.get("/api/snowflake/get/order", "", `^200 \d{19}$`)
		p.get("/decodeSnowflakeId?snowflakeId="+id, "", `^200 .*"workerId":"\d+"`)
		p.until("the lease", func() bool { return strings.Contains(p.get("/v1/status", "", "^200"), `"leases":[{"worker"`) })
	})
}

func TestServeWithTokensAndTLSLogsNoSecret(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	lender := httptest.NewTLSServer(nil) // of a certificate, and a client that trusts it
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	s.check(err)
	for name, content := range map[string][]byte{
		"cert":   pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}),
		"key":    pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		"tokens": []byte(serveToken + " draw\r\n"),
	} {
		s.check(os.WriteFile(filepath.Join(s.dir, name), content, 0o600))
	}
	p := s.serve("--tokens", "tokens", "--tls-cert", "cert", "--tls-key", "key", "--snowflake")
	p.client = lender.Client()
	p.get("/v1/snowflakes", "", "^401")
	p.get("/v1/snowflakes", serveToken, "^200")
	p.get("/v1/tags", serveToken, "^403")
	p.get("/api/snowflake/get/order", serveToken, "^500 .*--layout leaf")
	p.Stop()
	if !strings.HasPrefix(p.url, "https:") || strings.Contains(p.log(), serveToken) {
		t.Errorf("at %s:\n%s", p.url, p.log())
	}
}

func TestServeCutsOffLargeHeadersAndSlowClients(t *testing.T) {
	t.Parallel()
	p := newSite(t).serve("--max-connections", "1")
	send := func(request string) net.Conn {
		conn, err := net.Dial("tcp", strings.TrimPrefix(p.url, "http://"))
		p.check(err)
		t.Cleanup(func() { conn.Close() })
		p.check(conn.SetDeadline(time.Now().Add(time.Minute)))
		_, err = io.WriteString(conn, request)
		p.check(err)
		return conn
	}
	start := time.Now()
	send("GET /healthz HTTP/1.1\r\n") // holds the one connection until it is cut off
	status, err := bufio.NewReader(send("GET /healthz HTTP/1.1\r\nHost: localhost\r\nX: " + strings.Repeat("x", 2*maxHeaderBytes) + "\r\n\r\n")).ReadString('\n')
	if err != nil || !strings.Contains(status, "431") || time.Since(start) < (newSeconds-1)*time.Second {
		t.Errorf("after %v: %q, %v", time.Since(start), status, err)
	}
}

func TestServeListensBeyondLoopbackOnlyWhenExposed(t *testing.T) {
	for address, loopback := range map[string]bool{
		" 8080\n": true, "127.0.0.1:8080": true, "[::1]:8080": true, ":8080": false, "0.0.0.0:8080": false, "[::]:8080": false, "192.0.2.1:80": false,
	} {
		d := door{address: address}
		_, closed := d.resolve(false)
		if _, exposed := d.resolve(true); exposed != nil || (closed == nil) != loopback {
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
	s.check(err)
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

func TestServeExportsEveryMetricThatTheAlertsAndTheManualName(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.run("allot", "tag", "create", "order", "--limit", "int32")
	p := s.serve()
	p.get("/v1/ids/order", "", "^200")
	exported := p.get("/metrics", "", "^200")
	for _, file := range []string{"../../deploy/alerts.yml", "../../docs/server.md"} {
		text, err := os.ReadFile(file)
		s.check(err)
		names := regexp.MustCompile(`allot_\w+`).FindAllString(string(text), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", file)
		}
		for _, name := range names {
			if !strings.Contains(exported, "# TYPE "+name+" ") {
				t.Errorf("%s names %s, which is not exported", file, name)
			}
		}
	}
}
