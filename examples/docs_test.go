// Package examples holds small programs that use Allot, one in each directory.
package examples

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/allot/allot/internal/expect"
)

func TestTheManualQuotesCodeThatCompiles(t *testing.T) {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	read := func(pattern string) (text string) {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			data, err := os.ReadFile(path)
			expect.NoError(t, err)
			text += string(data)
		}
		return text
	}
	code := squeeze(read("*/*.go") + read("ent/model/schema/*.go") + read("../gormid/example_test.go"))
	blocks := regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllStringSubmatch(read("../docs/orms.md")+read("../docs/gorm.md")+read("../docs/services.md"), -1)
	if len(blocks) == 0 {
		t.Fatal("the manual has no Go code")
	}
	for _, block := range blocks {
		if !strings.Contains(code, squeeze(block[1])) {
			t.Errorf("no example has this code:\n%s", block[1])
		}
	}
}
