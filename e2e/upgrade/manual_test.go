//go:build unix

package upgrade

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/allot/allot/e2e/internal/allotcmd"
	"github.com/allot/allot/e2e/internal/released"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

func readFile(path ...string) string {
	return string(expect.Value(os.ReadFile(filepath.Join(path...))))
}

func writeFile(t *testing.T, content string, path ...string) {
	t.Helper()
	file := filepath.Join(path...)
	expect.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
	expect.NoError(t, os.WriteFile(file, []byte(content), 0o600))
}

// codeBlocks returns a Markdown page's code blocks in one language.
func codeBlocks(t *testing.T, source, page, language string) (blocks []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(readFile(source, page), -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no %s code", page, language)
	}
	return blocks
}

// The released examples module is pointed at today's library, and is given the rest
// of the release's Go code for users. The module's own tests run its programs on real
// databases, and check that docs/orms.md quotes only those programs.
func TestTheReleasedProgramsAndSnippetsCompileAndRun(t *testing.T) {
	t.Parallel()
	source, today := released.Source(t), released.Repository(t)
	module := filepath.Join(source, "examples")
	// Today's go.mod and go.sum files name versions that are downloaded and compiled already.
	writeFile(t, readFile(today, "examples/go.sum")+readFile(today, "go.sum"), module, "go.sum")
	writeFile(t, readFile(today, "examples/go.mod"), module, "go.mod")
	released.Run(t, module, "go", "mod", "edit", "-replace", "github.com/allot/allot="+today)

	// The examples' start-up code parsed its DSN with an internal package, which no user
	// could import. It keeps the released version of that.
	expect.NoError(t, os.Rename(filepath.Join(source, "internal/dsn"), filepath.Join(module, "internal/dsn")))
	for _, file := range expect.Value(filepath.Glob(module + "/internal/dsn/*_test.go")) {
		expect.NoError(t, os.Remove(file))
	}
	demo := readFile(module, "internal/demo/demo.go")
	writeFile(t, strings.Replace(demo, "allot/internal/dsn", "allot/examples/internal/dsn", 1), module, "internal/demo/demo.go")

	// To save linking a dozen programs, the examples of the API reference join one package.
	packageClause := regexp.MustCompile(`(?m)^package \w+`)
	topLevelFunc := regexp.MustCompile(`(?m)^func (\w+)\(`)
	for _, file := range append(expect.Value(filepath.Glob(source+"/*/example_test.go")), source+"/example_test.go") {
		code := readFile(file)
		name := strings.TrimPrefix(packageClause.FindString(code), "package ")
		if name == "sqlgen_test" { // it prints a statement that is no longer exported, as CHANGELOG.md says
			continue
		}
		for _, match := range topLevelFunc.FindAllStringSubmatch(code, -1) {
			code = regexp.MustCompile(`([^.\w])`+match[1]+`\(`).ReplaceAllString(code, "${1}"+match[1]+"_"+name+"(")
		}
		writeFile(t, packageClause.ReplaceAllString(code, "package manual"), module, "manual", name+".go")
	}

	placeholder := regexp.MustCompile(`(?m)^\s*// insert (\S+) (\d)$`)
	snippets := placeholder.ReplaceAllStringFunc(readFile("testdata/snippets_test.go"), func(line string) string {
		match := placeholder.FindStringSubmatch(line)
		return "\n" + codeBlocks(t, source, match[1], "go")[expect.Value(strconv.Atoi(match[2]))-1]
	})
	snippets = strings.NewReplacer(`"http://ids-1:8080"`, "firstServer", `"http://ids-2:8080"`, "secondServer").Replace(snippets)
	writeFile(t, snippets, module, "manual/snippets_test.go")
	// ent's Schema.Create writes to package-level tables, so its databases must take turns.
	t.Log(released.Run(t, module, "go", "test", "-mod=mod", "-vet=off", "-p=1", "-parallel=1", "./..."))

	writeFile(t, codeBlocks(t, source, "README.md", "go")[0], module, "readme/main.go")
	shell := allotcmd.NewShell(t)
	released.Run(t, module, "go", "build", "-ldflags=-s", "-o", shell.Home, "./readme")
	expect.Equal(t, "the README's first run", shell.Run("./readme"), "1")
	expect.Equal(t, "the README's second run", shell.Run("./readme"), "2")
}

func TestTheReleasedManualsCommandsRun(t *testing.T) {
	t.Parallel()
	source := released.Source(t)
	for _, page := range []struct {
		name  string
		setUp string // what the page assumes that its reader has done
		want  string // a regular expression for the output
	}{
		{"README.md", "", `^1\n2\n3\n4\n5\n`},
		{"docs/guarantees.md", "allot migrate up; allot tag create order", `order .* 50000`},
		{"docs/moving.md", "allot migrate up", `(?s)orders +order +finished.*\nitem +create`},
		{"docs/operations.md", "allot migrate up", `(?s)order +5000000 +10000 .*CREATE TABLE.*GRANT .*UPDATE `},
		{"docs/public-ids.md", "echo 1 >ids.txt", `^222916327843\n1\n222916327843$`},
		{"docs/serials.md", "allot migrate up", `(?s)ORD-\d{8}-000001\n.*ORD-\d{8}-001208$`},
		{"docs/snowflake.md", "allot migrate up", `(?m)(^\d{17,}\n){5}`},
	} {
		t.Run(page.name, func(t *testing.T) {
			t.Parallel()
			db := testdb.New(t, testdb.MariaDB)
			db.MustExec(t, "CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY)")
			db.MustExec(t, "CREATE TABLE leaf_alloc AS SELECT 'item' AS biz_tag, 4001 AS max_id, 2000 AS step")
			// The page's servers and paths give way to the test's own.
			script := strings.NewReplacer(
				"mysql://ro@old-db/leaf", db.URL,
				"/var/lib/app/", "",
				"| psql", "# | psql",
				"adopt finish", "adopt finish --quiet-for 20ms",
			).Replace(strings.Join(codeBlocks(t, source, page.name, "sh"), ""))
			commands := regexp.MustCompile(`(?m)^(allot|export) .*\n`).FindAllString(script, -1)

			shell := allotcmd.NewShell(t, "ALLOT_DSN="+db.URL)
			shell.Run("sh", "-ec", page.setUp)
			if out := shell.Run("sh", "-ec", strings.Join(commands, "")); !regexp.MustCompile(page.want).MatchString(out) {
				t.Errorf("the output does not match %s:\n%s", page.want, out)
			}
		})
	}
}

func TestTheReleasedManualsHTTPClientsRun(t *testing.T) {
	t.Parallel()
	source := released.Source(t)
	for _, client := range []struct {
		language, needs string
		run             []string
		want            string
	}{
		{"sh", "curl", []string{"sh", "-c"}, "1\n2\n3"},
		{"python", "python3", []string{"python3", "-c"}, "[1, 2, 3]"},
		{"js", "node", []string{"node", "--input-type=module", "-e"}, "[ '1', '2', '3' ]"},
	} {
		t.Run(client.language, func(t *testing.T) {
			if _, err := exec.LookPath(client.needs); err != nil && os.Getenv("ALLOT_TEST_REQUIRE") == "" {
				t.Skip(err)
			}
			const token = "0123456789abcdef0123"
			shell := allotcmd.NewShell(t, "TOKEN="+token)
			writeFile(t, "# secret scopes tags\n"+token+" draw,lease order,item\n", shell.Home, "tokens")
			shell.Run("allot", "tag", "create", "order")
			server := shell.Serve("--tokens", "tokens")
			code := strings.ReplaceAll(codeBlocks(t, source, "docs/server.md", client.language)[0], "http://localhost:8080", server.URL)
			expect.Equal(t, "the output", shell.Run(client.run[0], append(client.run[1:], code)...), client.want)
		})
	}
}
