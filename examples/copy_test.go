package examples

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/allot/allot/internal/expect"
)

// The copy is a module with another name, so it cannot import anything internal.
func TestEveryExampleCompilesOutsideTheRepository(t *testing.T) {
	dir := t.TempDir()
	root, err := filepath.Abs("..")
	expect.NoError(t, err)
	err = filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || strings.HasSuffix(path, "_test.go"):
			return err
		case path == "internal":
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(dir, path), 0o700)
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, path), bytes.ReplaceAll(data, []byte("github.com/allot/allot/examples"), []byte("example.com/shop")), 0o600)
	})
	expect.NoError(t, err)
	// go list -export compiles each package, but does not spend time on linking.
	for _, args := range [][]string{{"mod", "edit", "-replace", "github.com/allot/allot=" + root}, {"list", "-export", "./..."}} {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off")
		if out, err := cmd.CombinedOutput(); err != nil || bytes.Contains(out, []byte("no packages")) {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
	}
}
