package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/allot/allot/internal/testdb"
)

func TestMain(m *testing.M) {
	if os.Getenv("ALLOT_TEST_CHILD") != "" {
		main()
		return
	}
	testdb.Main(m)
}

func TestEachStartPrintsTheNextID(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		for _, want := range []string{"1\n", "2\n"} {
			cmd := exec.Command(os.Args[0])
			cmd.Env = append(os.Environ(), "ALLOT_TEST_CHILD=1", "GORACE=atexit_sleep_ms=0", "DATABASE_URL="+db.URL)
			if out, err := cmd.CombinedOutput(); err != nil || string(out) != want {
				t.Fatalf("got %q, %v; want %q", out, err, want)
			}
		}
	})
}

func TestItTakesAtMostTenLines(t *testing.T) {
	source, err := os.ReadFile("main.go")
	code := regexp.MustCompile(`(?s)func main\(\) \{(.*)fmt.Println\(id\)`).FindSubmatch(source)
	if err != nil || code == nil {
		t.Fatalf("main prints no ID: %v", err)
	}
	if lines := strings.Split(strings.TrimSpace(string(code[1])), "\n"); len(lines) > 10 {
		t.Fatalf("it takes %d lines", len(lines))
	}
}
