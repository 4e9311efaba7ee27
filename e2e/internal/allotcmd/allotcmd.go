// Package allotcmd runs today's allot command in tests. The test binary itself acts
// as the command, so nothing is built, and the command runs under the race detector
// whenever the test does.
package allotcmd

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/allot/allot/internal/cli"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// Main is [testdb.Main] that also puts allot on the PATH.
func Main(m *testing.M) {
	testscript.Main(withServers{m}, map[string]func(){"allot": func() { os.Exit(cli.Allot()) }})
}

type withServers struct{ m *testing.M }

func (w withServers) Run() int { return testdb.Run(w.m) }

// A Shell is an empty home folder and an environment to run programs in.
type Shell struct {
	Home string // also the working folder

	t   *testing.T
	env []string
}

// NewShell returns a shell with the given variables, such as "ALLOT_DSN=…". Of the
// test's own it has only PATH.
func NewShell(t *testing.T, env ...string) *Shell {
	home := t.TempDir()
	base := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "GORACE=halt_on_error=1 atexit_sleep_ms=0"}
	return &Shell{Home: home, t: t, env: append(base, env...)}
}

func (s *Shell) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = s.Home, s.env
	return cmd
}

// Run runs a program that must succeed, and returns its output without the last newline.
func (s *Shell) Run(name string, args ...string) string {
	s.t.Helper()
	var stderr strings.Builder
	cmd := s.command(name, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s %q: %v\n%s%s", name, args, err, out, &stderr)
	}
	return strings.TrimSuffix(string(out), "\n")
}

// A Server is a running `allot serve`, which is killed when the test ends.
type Server struct {
	*testdb.Process
	URL string
}

// Serve starts a server on a free port, and returns once it listens.
func (s *Shell) Serve(args ...string) *Server {
	t := s.t
	t.Helper()
	logFile, err := os.CreateTemp(s.Home, "log")
	expect.NoError(t, err)
	defer logFile.Close()
	readLog := func() string { return string(expect.Value(os.ReadFile(logFile.Name()))) }
	t.Cleanup(func() {
		if log := readLog(); strings.Contains(log, "DATA RACE") {
			t.Errorf("the server had a data race:\n%s", log)
		}
	})

	cmd := s.command("allot", append([]string{"serve", "--listen", "0", "--log", "json"}, args...)...)
	cmd.Stderr = logFile
	server := &Server{Process: testdb.Spawn(t, cmd)}
	expect.Eventually(t, "the server to listen", func() bool {
		select {
		case <-server.Done():
			t.Fatalf("the server ended:\n%s", readLog())
		default:
		}
		server.URL = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(readLog())
		return server.URL != ""
	})
	return server
}
