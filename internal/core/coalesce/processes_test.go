//go:build unix

package coalesce_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/autoinc"
	"github.com/allot/allot/internal/core/coalesce/ordertest"
	"github.com/allot/allot/internal/dsn/redisdsn"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
	"github.com/allot/allot/migrations"
	"github.com/allot/allot/redisid"
)

const (
	jobVariable = "ALLOT_TEST_ORDER_JOB"
	processes   = 3
	callers     = 8
	callsEach   = 15
)

// A job is what a child process is to do.
type job struct {
	Driver, DSN, Redis, MemoryFile string
	Lone                           bool
}

// sharedMemory is memory that the processes share. Its clock is exact, as no system clock is.
type sharedMemory struct{ clock, arrived atomic.Int64 }

func TestMain(m *testing.M) {
	text := os.Getenv(jobVariable)
	if text == "" {
		testdb.Main(m)
	}
	var j job
	err := json.Unmarshal([]byte(text), &j)
	if err == nil {
		err = j.run(context.Background())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// run prints the calls of each scheme.
func (j job) run(ctx context.Context) error {
	file, err := os.OpenFile(j.MemoryFile, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	memory, err := syscall.Mmap(int(file.Fd()), 0, int(unsafe.Sizeof(sharedMemory{})), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return err
	}
	shared := (*sharedMemory)(unsafe.Pointer(&memory[0]))
	a, err := allocator.Open(ctx, j.Driver, j.DSN, allocator.Config{Timeout: time.Minute})
	if err != nil {
		return err
	}
	tickets, err := autoinc.New(ctx, a, autoinc.Config{})
	if err != nil {
		return err
	}
	client, err := redisdsn.Open(j.Redis)
	if err != nil {
		return err
	}
	gens := []allot.Generator{a.Sequence("t"), a.Ordered("t"), redisid.New(a, client, redisid.Config{Prefix: j.MemoryFile}).Sequence("t"), tickets}
	histories := make([][]ordertest.Call, len(gens))
	for i, gen := range gens {
		for shared.arrived.Add(1); shared.arrived.Load() < int64(processes*(i+1)); {
			time.Sleep(time.Millisecond)
		}
		if j.Lone {
			gen = ordertest.Singly(gen)
		}
		if histories[i], err = ordertest.Record(ctx, &shared.clock, callers, func(made int) bool { return made < callsEach }, gen); err != nil {
			return err
		}
	}
	return json.NewEncoder(os.Stdout).Encode(histories)
}

func TestTheStrictSchemesKeepOrderAcrossProcessesAndRanges(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		expect.NoError(t, migrations.Up(t.Context(), db.DB))
		db.MustExec(t, "INSERT INTO id_generator (biz_tag, max_id, step, max_step) VALUES ('t', 0, 50, 50), (?, 0, 50, 50)", autoinc.Tag)
		j := job{db.Driver, db.DSN, testdb.StartRedis(t).URL, filepath.Join(t.TempDir(), "memory"), false}
		expect.NoError(t, os.WriteFile(j.MemoryFile, make([]byte, unsafe.Sizeof(sharedMemory{})), 0o600))

		var histories [processes][4][]ordertest.Call
		group, ctx := errgroup.WithContext(t.Context())
		for i := range processes {
			j.Lone = i == 0
			text, err := json.Marshal(j)
			expect.NoError(t, err)
			group.Go(func() error {
				var stderr bytes.Buffer
				cmd := exec.CommandContext(ctx, os.Args[0])
				cmd.Env, cmd.Stderr = append(os.Environ(), jobVariable+"="+string(text), "GORACE=atexit_sleep_ms=0"), &stderr
				out, err := cmd.Output()
				if err != nil {
					return fmt.Errorf("%w: %s", err, &stderr)
				}
				return json.Unmarshal(out, &histories[i])
			})
		}
		expect.NoError(t, group.Wait())

		var ofTag []int64
		for i, scheme := range []string{"segment", "ordered", "redis", "ticket"} {
			var calls []ordertest.Call
			for _, h := range histories {
				calls = append(calls, h[i]...)
			}
			if len(calls) != processes*callers*callsEach {
				t.Fatalf("%s: %d calls were recorded", scheme, len(calls))
			}
			// Whether segments happen to interleave is up to the scheduler.
			if err := ordertest.Check(calls); err != nil && (scheme != "segment" || !strings.Contains(err.Error(), "asked for after")) {
				t.Errorf("%s: %v", scheme, err)
			}
			for _, c := range calls {
				if scheme != "ticket" {
					ofTag = append(ofTag, c.IDs...)
				}
			}
		}
		if len(slices.Compact(slices.Sorted(slices.Values(ofTag)))) != len(ofTag) {
			t.Error("two schemes gave the same ID of one tag")
		}
	})
}
