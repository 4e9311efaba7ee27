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

// cacheDir is where scripts/install-tools puts what the system lacks.
func cacheDir() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		dir = os.TempDir()
	}
	return filepath.Join(dir, "allot")
}

// Program returns the path of one of a database's own programs, such as its dump
// tool. If that is not installed, the test ends as it does in [New].
func Program(t testing.TB, k Kind, name string) string {
	t.Helper()
	path, err := findProgram(k, name)
	check(t, err)
	return path
}

func findProgram(k Kind, name string) (string, error) {
	if runtime.GOOS != "linux" {
		return "", fmt.Errorf("%s on Linux is %w", k, errMissing)
	}
	dirs := []string{filepath.Join(cacheDir(), string(k), "bin")}
	for _, root := range []string{"/", filepath.Join(cacheDir(), "debian")} {
		versions, _ := filepath.Glob(filepath.Join(root, "usr/lib/postgresql/*/bin"))
		slices.Reverse(versions)
		dirs = append(dirs, versions...)
	}
	dirs = append(dirs, filepath.SplitList(os.Getenv("PATH"))...)
	dirs = append(dirs, "/usr/sbin", filepath.Join(cacheDir(), "debian/usr/sbin"), filepath.Join(cacheDir(), "debian/usr/bin"))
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
