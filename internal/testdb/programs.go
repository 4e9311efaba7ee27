package testdb

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// cacheDir is where scripts/test puts what the system lacks.
func cacheDir() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		dir = os.TempDir()
	}
	return filepath.Join(dir, "allot")
}

// unpacked is the root of the Debian packages that were not installed as root.
func unpacked() string { return filepath.Join(cacheDir(), "debian") }

// Command prepares one of a database's own programs, such as its dump tool. If
// that is not installed, the test ends as it does in [New].
func Command(t testing.TB, k Kind, name string, args ...string) *exec.Cmd {
	t.Helper()
	path, err := findProgram(k, name)
	check(t, err)
	return command(path, args...)
}

func command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	if strings.HasPrefix(path, unpacked()) {
		libraries, _ := filepath.Glob(filepath.Join(unpacked(), "usr/lib/*-linux-gnu"))
		cmd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+strings.Join(libraries, ":"), "PATH="+os.Getenv("PATH")+":"+filepath.Join(unpacked(), "usr/bin"))
	}
	return cmd
}

func findProgram(k Kind, name string) (string, error) {
	if runtime.GOOS != "linux" {
		return "", fmt.Errorf("%s on Linux is %w", k, errMissing)
	}
	dirs := []string{filepath.Join(cacheDir(), string(k), "bin")}
	for _, root := range []string{"/", unpacked()} {
		versions, _ := filepath.Glob(filepath.Join(root, "usr/lib/postgresql/*/bin"))
		slices.Reverse(versions)
		dirs = append(dirs, versions...)
	}
	dirs = append(dirs, filepath.SplitList(os.Getenv("PATH"))...)
	dirs = append(dirs, "/usr/sbin", filepath.Join(unpacked(), "usr/sbin"), filepath.Join(unpacked(), "usr/bin"))
	for _, dir := range dirs {
		path, err := exec.LookPath(filepath.Join(dir, name))
		if err != nil {
			continue
		}
		// MariaDB installs links under MySQL's names.
		if target, _ := filepath.EvalSymlinks(path); k != MySQL || !strings.HasPrefix(filepath.Base(target), "maria") {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s (%s) is %w", k, name, errMissing)
}
