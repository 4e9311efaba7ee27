//go:build unix

// Package load tests real `allot serve` processes under many connections.
package load

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/allot/allot/internal/cli"
	"github.com/allot/allot/internal/testdb"
)

// With this variable set, the test binary acts as the allot command. A server
// then runs under the race detector whenever the test does.
const actAsAllot = "ALLOT_TEST_ACT_AS_ALLOT"

func TestMain(m *testing.M) {
	if os.Getenv(actAsAllot) != "" {
		os.Exit(cli.Allot())
	}
	testdb.Main(m)
}

func allotCommand(t *testing.T, dsn string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	must(t, err)
	cmd := exec.Command(self, args...)
	cmd.Env = []string{actAsAllot + "=1", "ALLOT_DSN=" + dsn, "HOME=" + t.TempDir(), "GORACE=halt_on_error=1 atexit_sleep_ms=0"}
	return cmd
}

// run runs an allot command that must succeed.
func run(t *testing.T, dsn string, args ...string) {
	t.Helper()
	if out, err := allotCommand(t, dsn, args...).CombinedOutput(); err != nil {
		t.Fatalf("allot %q: %v\n%s", args, err, out)
	}
}

// A server is a running `allot serve`.
type server struct {
	*testdb.Process
	t   *testing.T
	url string
}

// serve starts a server on a free port, and returns once it has logged its URL.
func serve(t *testing.T, dsn string, args ...string) *server {
	t.Helper()
	logFile, err := os.CreateTemp(t.TempDir(), "log")
	must(t, err)
	defer logFile.Close()
	cmd := allotCommand(t, dsn, append([]string{"serve", "--listen", "0", "--log", "json"}, args...)...)
	cmd.Stderr = logFile
	s := &server{Process: testdb.Spawn(t, cmd), t: t}
	eventually(t, "the server to listen", func() bool {
		log, err := os.ReadFile(logFile.Name())
		must(t, err)
		select {
		case <-s.Done():
			t.Fatalf("the server ended:\n%s", log)
		default:
		}
		s.url = string(regexp.MustCompile(`http://127\.0\.0\.1:\d+`).Find(log))
		return s.url != ""
	})
	return s
}

// metric returns the value of a Prometheus metric that has no labels.
func (s *server) metric(name string) float64 {
	s.t.Helper()
	resp, err := http.Get(s.url + "/metrics")
	must(s.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(s.t, err)
	match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(body)
	if match == nil {
		s.t.Fatalf("/metrics answered %s, without %s", resp.Status, name)
	}
	value, err := strconv.ParseFloat(string(match[1]), 64)
	must(s.t, err)
	return value
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
