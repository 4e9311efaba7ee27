package testdb

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// errMissing says that a program is not installed, which skips a test. A server
// that is installed but does not start fails the test.
var errMissing = errors.New("not installed")

// process is what the tests of one binary share.
var process = struct {
	mu      sync.Mutex // guards the fields below
	servers map[Kind]func() (url.URL, error)
	stops   []func()
	skipped map[string]int // by reason
}{servers: map[Kind]func() (url.URL, error){}, skipped: map[string]int{}}

// Main runs a package's tests, stops the shared servers that they started, says
// what was skipped, and exits.
func Main(m *testing.M) { os.Exit(Run(m)) }

// Run is [Main] for a TestMain that has more to do. It returns the exit code.
func Run(m *testing.M) int {
	code := m.Run()
	StopShared()
	for _, reason := range slices.Sorted(maps.Keys(process.skipped)) {
		announce(fmt.Sprintf("SKIPPED %d in %s: %s. scripts/test installs it.\n", process.skipped[reason], filepath.Base(os.Args[0]), reason))
	}
	return code
}

// announce prints a line that must be seen although the package passes. Without
// -v, go test hides such a package's output, so the line is written straight to go
// test's own terminal or pipe. If go test writes to a file, that is left alone,
// because its next write would overwrite the line.
func announce(line string) {
	for _, path := range []string{fmt.Sprintf("/proc/%d/fd/2", os.Getppid()), "/dev/tty"} {
		if info, err := os.Stat(path); !testing.Verbose() && err == nil && !info.Mode().IsRegular() && os.WriteFile(path, []byte(line), 0) == nil {
			return
		}
	}
	fmt.Print(line)
}

// Share gets a shared server of every kind that is available, and returns the
// environment variables with which other processes find them. Follow it with
// [StopShared].
func Share() ([]string, error) {
	kinds := []Kind{MySQL, MariaDB, Postgres, redisKind}
	env, errs := make([]string, len(kinds)), make([]error, len(kinds))
	var wg sync.WaitGroup
	for i, k := range kinds {
		wg.Go(func() {
			u, err := shared(k)
			env[i] = variable(k) + "=" + u.String()
			if !skippable(err) {
				errs[i] = err
			}
		})
	}
	wg.Wait()
	return env, errors.Join(errs...)
}

// StopShared stops the shared servers that this process started.
func StopShared() {
	process.mu.Lock()
	defer process.mu.Unlock()
	for _, stop := range process.stops {
		stop()
	}
	process.stops = nil
}

func variable(k Kind) string { return "ALLOT_TEST_" + strings.ToUpper(string(k)) }

func sharedServer(t testing.TB, k Kind) url.URL {
	t.Helper()
	u, err := shared(k)
	check(t, err)
	return u
}

func shared(k Kind) (url.URL, error) {
	process.mu.Lock()
	get, ok := process.servers[k]
	if !ok {
		get = sync.OnceValues(func() (url.URL, error) { return obtain(k) })
		process.servers[k] = get
	}
	process.mu.Unlock()
	return get()
}

func obtain(k Kind) (url.URL, error) {
	if v := strings.TrimSpace(os.Getenv(variable(k))); v != "" {
		u, err := url.Parse(v)
		if err != nil || u.Host == "" { // the parser's error would show the password
			example := adminURL(k, "HOST:PORT")
			return url.URL{}, fmt.Errorf("%s is not a URL like %s", variable(k), &example)
		}
		return *u, nil
	}
	addr, stop, err := startContainer(k)
	if errors.Is(err, errNoDocker) {
		addr, stop, err = startSharedBinary(k)
	}
	if err != nil {
		return url.URL{}, err
	}
	process.mu.Lock()
	defer process.mu.Unlock()
	process.stops = append(process.stops, stop)
	return adminURL(k, addr), nil
}

// sharedFlags makes room for the connections of many packages at once.
func sharedFlags(k Kind) []string {
	if k == redisKind {
		return nil
	}
	return []string{"--max_connections=1000"}
}

func startSharedBinary(k Kind) (addr string, stop func(), err error) {
	s, err := launch(k, sharedFlags(k), (*Server).initialise)
	if err != nil {
		return "", nil, err
	}
	return s.Addr, s.remove, nil
}

// adminURL names a server that this package started.
func adminURL(k Kind, addr string) url.URL {
	switch k {
	case Postgres:
		return url.URL{Scheme: "postgres", User: url.User("postgres"), Host: addr, Path: "/postgres", RawQuery: "sslmode=disable"}
	case redisKind:
		return url.URL{Scheme: "redis", Host: addr}
	default:
		return url.URL{Scheme: "mysql", User: url.User("root"), Host: addr, Path: "/"}
	}
}

// check ends the test if err is not nil: with a skip if a program is missing and
// none is required, else with a failure.
func check(t testing.TB, err error) {
	t.Helper()
	if err == nil {
		return
	}
	if !skippable(err) {
		t.Fatal(err)
	}
	process.mu.Lock()
	process.skipped[err.Error()]++
	process.mu.Unlock()
	t.Skip(err)
}

func skippable(err error) bool {
	return errors.Is(err, errMissing) && os.Getenv("CI") == "" && os.Getenv("ALLOT_TEST_REQUIRE") == ""
}
