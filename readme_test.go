package allot_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/allot/allot/internal/expect"
)

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	expect.NoError(t, err)
	return string(data)
}

// blocks returns a page's code blocks in one language, less their comments.
func blocks(t *testing.T, page, language string) (found []string) {
	for _, m := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(read(t, page), -1) {
		found = append(found, regexp.MustCompile(`(?m) +(#|//) .*$`).ReplaceAllString(m[1], ""))
	}
	return found
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}

func TestTheReadmesCommandsRun(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("no bash")
	}
	t.Parallel()
	home := t.TempDir()
	cmd := exec.Command("bash", "-ec", blocks(t, "README.md", "sh")[0])
	cmd.Env = append(os.Environ(), "GOBIN="+home, "PATH="+home+":"+os.Getenv("PATH"), "XDG_DATA_HOME="+t.TempDir(), "ALLOT_DSN=")
	if got := output(t, cmd); !strings.HasPrefix(got, "1\n2\n3\n4\n5\n") {
		t.Fatalf("got %q", got)
	}
}

func TestTheReadmesProgramRuns(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	source, program := filepath.Join(dir, "main.go"), filepath.Join(dir, "program.exe")
	expect.NoError(t, os.WriteFile(source, []byte(blocks(t, "README.md", "go")[0]), 0o600))
	output(t, exec.Command("go", "build", "-o", program, source))
	for _, want := range []string{"1\n", "2\n"} {
		cmd := exec.Command(program)
		cmd.Dir = dir
		if got := output(t, cmd); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

func TestTheChineseReadmeHasTheSameCode(t *testing.T) {
	for _, language := range []string{"sh", "go"} {
		if english, chinese := blocks(t, "README.md", language), blocks(t, "README.zh-CN.md", language); !slices.Equal(english, chinese) {
			t.Errorf("got\n%s\nwant\n%s", chinese, english)
		}
	}
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	pages, err := filepath.Glob("docs/*.md")
	expect.NoError(t, err)
	for _, page := range append(pages, "README.md", "README.zh-CN.md") {
		for _, link := range regexp.MustCompile(`\]\(([^):# ]*)#?([^): ]*)\)`).FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if link[2] != "" && !regexp.MustCompile(`(?mi)^#+ `+strings.ReplaceAll(link[2], "-", `\W+`)+`$`).MatchString(read(t, target)) {
				t.Errorf("%s: %s has no heading %q", page, target, link[2])
			}
		}
	}
}
