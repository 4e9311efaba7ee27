package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// withServers stops the shared servers after the tests, since testscript.Main exits by itself.
type withServers struct{ m *testing.M }

func (w withServers) Run() int {
	defer testdb.StopShared()
	return w.m.Run()
}

func TestMain(m *testing.M) {
	testscript.Main(withServers{m}, map[string]func(){
		"allot":   func() { os.Exit(Allot()) },
		"migrate": func() { os.Exit(Migrate()) },
	})
}

// runScript runs one script, with a home directory of its own. If db is not nil, the
// script finds it in $ALLOT_DSN, can limit a line to one kind as in [mysql], and can
// run `sql STATEMENT` on it.
func runScript(t *testing.T, file string, db *testdb.DB) {
	testscript.Run(t, testscript.Params{
		Files: []string{file},
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("XDG_DATA_HOME", filepath.Join(env.WorkDir, "data"))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			if db != nil {
				env.Setenv("ALLOT_DSN", db.URL)
			}
			if strings.Contains(file, "redis") {
				env.Setenv("ALLOT_REDIS", testdb.Redis(t))
			}
			return nil
		},
		Condition: func(kind string) (bool, error) { return db != nil && string(db.Kind) == kind, nil },
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"sql": func(ts *testscript.TestScript, _ bool, args []string) {
				_, err := db.Exec(strings.Join(args, " "))
				ts.Check(err)
			},
		},
	})
}

func eachScript(t *testing.T, pattern string, run func(t *testing.T, file string)) {
	files, err := filepath.Glob(pattern)
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts match %s: %v", pattern, err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			t.Parallel()
			run(t, file)
		})
	}
}

func TestScripts(t *testing.T) {
	eachScript(t, "testdata/*.txtar", func(t *testing.T, file string) { runScript(t, file, nil) })
}

// A script runs on all four databases, unless it has a line such as
// "# databases: mariadb postgres".
func TestScriptsOnEveryDatabase(t *testing.T) {
	eachScript(t, "testdata/db/*.txtar", func(t *testing.T, file string) {
		var kinds []testdb.Kind
		if line := regexp.MustCompile(`(?m)^# databases:(.*)`).FindSubmatch(expect.Value(os.ReadFile(file))); line != nil {
			for name := range strings.FieldsSeq(string(line[1])) {
				kinds = append(kinds, testdb.Kind(name))
			}
		}
		testdb.Each(t, func(t *testing.T, db *testdb.DB) { runScript(t, file, db) }, kinds...)
	})
}
