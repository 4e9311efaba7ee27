package snowflake

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/expect"
)

// Files that are on users' disks must stay readable.
const version1 = `allot-snowflake-state 1
worker 7
layout time=41,worker=10,sequence=12,clock=0,tick=1ms,epoch=2024-01-01T00:00:00Z
until_ms 1798848000000
crc32 a7ee3b05
`

func stateFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "state")
	expect.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestARestartWithTheClockSetBackRepeatsNothing(t *testing.T) {
	for name, killed := range map[string]bool{"killed": true, "closed": false} {
		withFakeTime(t, name, func(t *testing.T, _ *memoryDatabase) {
			var clock skewedClock
			cfg := quiet(Config{StateFile: filepath.Join(t.TempDir(), "new", "state"), Clock: clock.now})
			g := expect.Value(Fixed(7, cfg))
			time.Sleep(time.Hour) // far past the first reservation
			last := next(t, g)
			lead := time.Millisecond
			if killed {
				cfg.StateFile, lead = stateFile(t, string(expect.Value(os.ReadFile(cfg.StateFile)))), 1002*time.Millisecond
			}
			expect.NoError(t, g.Close())

			clock.set(-time.Minute)
			g = expect.Value(Fixed(7, cfg))
			defer g.Close()
			if p := next(t, g); !p.Time.After(last.Time) || p.Time.Sub(last.Time) > lead || p.Worker != 7 {
				t.Errorf("got %+v after %+v", p, last)
			}
		})
	}
}

func TestASecondGeneratorForOneFixedWorkerIsRefused(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(name, home)
	}
	g := expect.Value(Fixed(7, Config{}))
	expect.Error(t, expect.ErrorOf(Fixed(7, Config{})), allot.ErrUnsafe, "another generator holds")
	link := filepath.Join(home, "link")
	expect.NoError(t, os.Symlink(expect.Value(statePath("", 7)), link))
	expect.Error(t, expect.ErrorOf(Fixed(7, Config{StateFile: link})), allot.ErrUnsafe, "another generator holds")
	expect.NoError(t, expect.Value(Fixed(8, Config{})).Close())
	expect.NoError(t, g.Close())
	expect.NoError(t, expect.Value(Fixed(7, Config{})).Close())
}

func TestAVersionOneFileIsHonoured(t *testing.T) {
	until := time.UnixMilli(1798848000000)
	g := expect.Value(Fixed(7, quiet(Config{StateFile: stateFile(t, version1), Clock: func() time.Time { return until.Add(-time.Hour) }})))
	defer g.Close()
	if p := next(t, g); p.Time.Sub(until) != time.Millisecond {
		t.Errorf("got %v", p.Time)
	}
}

func TestAFileThatCannotBeTrustedIsRefusedAndKept(t *testing.T) {
	cases := map[string]string{
		strings.Replace(version1, "state 1", "state 2", 1): "upgrade Allot",
		strings.Replace(version1, "17988", "17888", 1):     "is damaged",
		version1 + "\n":                          "is damaged",
		state{8, Default().String(), 1}.String(): "belongs to worker 8",
		state{7, Twitter().String(), 1}.String(): "epoch=2010",
	}
	for n := range len(version1) {
		cases[version1[:n]] = "is damaged"
	}
	for text, words := range cases {
		path := stateFile(t, text)
		for range 2 { // a refusal leaves no lock behind
			expect.Error(t, expect.ErrorOf(Fixed(7, Config{StateFile: path})), allot.ErrUnsafe, words)
		}
		if got := string(expect.Value(os.ReadFile(path))); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestNoIDIsIssuedWhileTheFileCannotBeWritten(t *testing.T) {
	withFakeTime(t, "fixed", func(t *testing.T, _ *memoryDatabase) {
		path := filepath.Join(t.TempDir(), "state")
		g := expect.Value(Fixed(7, quiet(Config{StateFile: path})))
		defer g.Close()
		expect.NoError(t, os.Mkdir(path+".tmp", 0o700))
		time.Sleep(time.Minute)
		expect.Error(t, expect.ErrorOf(g.Next(t.Context())), allot.ErrUnavailable, "writing the Snowflake state file")
		expect.NoError(t, os.Remove(path+".tmp"))
		next(t, g)
	})
}

func TestBadConfigsAreRefused(t *testing.T) {
	leaf := Twitter().compose(0, Twitter().tickAt(time.Now().UnixMilli()), 1, 1)
	for words, cfg := range map[string]Config{
		"twitter, for Leaf":         {Floor: leaf},
		"the floor":                 {Floor: leaf, Layout: JS()},
		"no rollback policy":        {Rollback: "borrow"},
		"clock bits":                {Rollback: ClockSequence},
		"longest wait":              {MaxWait: -1},
		"from 1 to 768":             {Workers: 769},
		"has one worker":            {Workers: 2},
		"the runway":                {Runway: time.Hour},
		"before the layout's epoch": {Layout: Layout{Epoch: time.Now().Add(time.Hour).Truncate(time.Second)}},
		"64 bits":                   {Layout: Layout{TimeBits: 42, WorkerBits: 10, SequenceBits: 12}},
		"from 0 to 3":               {Layout: Layout{TimeBits: 41, WorkerBits: 2, SequenceBits: 12}},
	} {
		cfg.StateFile = filepath.Join(t.TempDir(), "state")
		expect.Error(t, expect.ErrorOf(Fixed(7, cfg)), allot.ErrInvalid, words)
	}
}

func FuzzParseState(f *testing.F) {
	f.Add(version1, 30, byte(1))
	f.Fuzz(func(t *testing.T, text string, at int, flip byte) {
		if _, err := parseState(text); err != nil || flip == 0 {
			return
		}
		damaged := []byte(text)
		damaged[uint(at)%uint(len(text))] ^= flip
		if s, err := parseState(string(damaged)); err == nil {
			t.Errorf("%q passed as %+v", damaged, s)
		}
	})
}
