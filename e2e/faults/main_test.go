package faults

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/allot/allot/internal/testdb"
)

var (
	long = flag.Bool("long", false, "run the long pass")
	seed = flag.Uint64("seed", 1, "seed for the order and timing of random faults")
)

// What the whole long pass must reach.
const (
	longFaults = 400
	longIDs    = 100_000_000
)

var (
	servers   = []testdb.Kind{testdb.MySQL, testdb.MariaDB, testdb.Postgres}
	databases = []testdb.Kind{testdb.MySQL, testdb.MariaDB, testdb.Postgres, testdb.SQLite}
)

// byPass chooses between the short pass's value and the long pass's.
func byPass[T int | time.Duration | []testdb.Kind](short, longer T) T {
	if *long {
		return longer
	}
	return short
}

func TestMain(m *testing.M) {
	_ = mysql.SetLogger(&mysql.NopLogger{}) // it reports each broken connection
	if dsn := os.Getenv(clientDSN); dsn != "" {
		serveClient(os.Getenv(clientDriver), dsn, os.Getenv(clientRedis))
		return
	}
	_ = flag.Set("test.parallel", "5") // scenarios mostly wait, so run more of them than there are processors
	code := testdb.Run(m)
	faults := totals.print()
	if *long && flag.Lookup("test.run").Value.String() == "" && (faults < longFaults || totals.ids < longIDs) {
		fmt.Printf("FAIL: the long pass needs %d faults and %d IDs\n", longFaults, longIDs)
		code = 1
	}
	os.Exit(code)
}

// A tally sums up what all scenarios did.
type tally struct {
	mu                                 sync.Mutex // guards the fields below
	faults                             map[string]int
	ids, duplicates, controlDuplicates int64
	processes                          int
}

var totals = tally{faults: map[string]int{}}

func (s *tally) add(change func(*tally)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(s)
}

func (s *tally) print() (faults int) {
	for _, name := range slices.Sorted(maps.Keys(s.faults)) {
		fmt.Printf("%6d  %s\n", s.faults[name], name)
		faults += s.faults[name]
	}
	fmt.Printf("%d faults, %d client processes, %d IDs, %d duplicates (the control: %d duplicates)\n",
		faults, s.processes, s.ids, s.duplicates, s.controlDuplicates)
	return faults
}

// countFault counts a fault that has taken effect.
func countFault(t *testing.T, fault string) {
	t.Helper()
	t.Log("fault:", fault)
	totals.add(func(s *tally) { s.faults[fault]++ })
}

// onEach runs a scenario in parallel for each kind of database.
func onEach(t *testing.T, kinds []testdb.Kind, scenario func(*testing.T, testdb.Kind)) {
	t.Parallel()
	for _, k := range kinds {
		t.Run(string(k), func(t *testing.T) {
			t.Parallel()
			scenario(t, k)
		})
	}
}

// repeat runs a scenario once in the short pass, and twice in the long one.
func repeat(t *testing.T, scenario func(*testing.T)) {
	for i := range byPass(1, 2) {
		t.Run(fmt.Sprint(i+1), scenario)
	}
}

func repeatOnEach(t *testing.T, kinds []testdb.Kind, scenario func(*testing.T, testdb.Kind)) {
	onEach(t, kinds, func(t *testing.T, k testdb.Kind) {
		repeat(t, func(t *testing.T) { scenario(t, k) })
	})
}
