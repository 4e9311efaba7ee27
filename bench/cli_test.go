package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

var programDir = filepath.Join(os.TempDir(), fmt.Sprint("allot-bench-", os.Getpid()))

var build = sync.OnceValue(func() error {
	cmd := exec.Command("sh", "-c", `go -C .. build -o "$0/" ./cmd/allot && go build -o "$0/" ./empty`, programDir)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return cmd.Run()
})

func removePrograms() { _ = os.RemoveAll(programDir) }

// command returns a command line of allot, empty or a program on the PATH, set up for the site.
func (s *site) command(line string) *exec.Cmd {
	expect.NoError(s, build())
	args := strings.Fields(line)
	if args[0] == "allot" || args[0] == "empty" {
		args[0] = filepath.Join(programDir, args[0])
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "ALLOT_DSN="+s.db.URL, "ALLOT_REDIS="+testdb.Redis(s), "ALLOT_REDIS_PREFIX="+s.prefix(),
		"ALLOT_KEY=2B7E151628AED2A6ABF7158809CF4F3C")
	return cmd
}

func (s *site) running(line string) work {
	return repeat(s, func() error {
		var stderr strings.Builder
		cmd := s.command(line)
		cmd.Stderr = &stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s: %w: %s", line, err, &stderr)
		}
		return nil
	})
}

func BenchmarkCLI(b *testing.B) {
	eachSite(b, func(s *site) {
		timed := func(e effort, line, note, baseline string) {
			ours, base := e.compare(s.running("allot "+line), s.running(baseline))
			shown := "`" + baseline + "`"
			if baseline == "empty" {
				shown = "an empty Go program"
			}
			s.record("CLI", "`"+line+"`"+note, shown, duration, ours, base)
		}
		quick, slow := effort{5, time.Millisecond, 1}, effort{1, time.Millisecond, 1}
		for _, line := range []string{
			"--version", "next segment", "next ordered --mode ordered", "next redis --mode redis", "ticket", "snowflake",
			"serial serial", "uuid", "opaque encode order 1 --digits 12", "opaque encode order 1 --prefix ord", "db history",
		} {
			timed(quick, line, "", "empty")
		}
		for _, line := range []string{"next segment", "snowflake", "uuid"} {
			timed(slow, line+" -n 1000000", "", "seq 1000000")
		}
		insertTags(s, s.db, 10_000)
		for _, line := range []string{"tag list", "tune", "doctor"} {
			timed(slow, line, ", 10,000 tags", "empty")
		}
	})
}
