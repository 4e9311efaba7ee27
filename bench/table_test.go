package bench

import (
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/allot/allot/internal/testdb"
)

var chartFile = flag.String("chart", "", "write the chart to this SVG `file`")

// The benchmarks fill these tables, which are printed at the end.
var (
	headlines    = newTargets("Headlines")
	inProcess    = newTargets("Segments in a process")
	served       = newTargets("The server")
	reservations = newTargets("Reservations")
	outages      = newTargets("Outages and waste")
	unbuffered   = newTargets("Ordered IDs, tickets and serials")
	gaplessTable = newTargets("Gapless numbers")
	otherSchemes = newTargets("Other schemes")
	orms         = newTargets("GORM")

	manyTags = table{title: "A million tags", header: []string{"Tags", "Work"}}
	matrix   = table{title: "Every scheme through every interface", header: []string{"Interface", "Work", "Baseline"}}
	keys     = table{title: "Keys on InnoDB", header: []string{"Key", "Insert time", "Table", "Secondary index"}}
)

func TestMain(m *testing.M) {
	status := m.Run()
	testdb.StopShared()
	removePrograms()
	for _, t := range []table{
		headlines.table, inProcess.table, served.table, reservations.table, outages.table, unbuffered.table, gaplessTable.table, otherSchemes.table, orms.table, manyTags,
		matrix, keys,
	} {
		t.print(os.Stdout)
	}
	if *chartFile != "" {
		if err := os.WriteFile(*chartFile, []byte(chart()), 0o644); err != nil {
			fmt.Fprintln(os.Stderr, err)
			status = 1
		}
	}
	os.Exit(status)
}

type table struct {
	title  string
	header []string
	rows   [][]string
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

// set fills one column of the row that starts with label, adding either if need be.
func (t *table) set(label []string, column, cell string) {
	if !slices.Contains(t.header, column) {
		t.header = append(t.header, column)
	}
	i := slices.IndexFunc(t.rows, func(row []string) bool { return slices.Equal(row[:len(label)], label) })
	if i < 0 {
		i = len(t.rows)
		t.add(label...)
	}
	t.rows[i] = t.padded(t.rows[i])
	t.rows[i][slices.Index(t.header, column)] = cell
}

func (t *table) padded(row []string) []string {
	return slices.Concat(row, slices.Repeat([]string{"–"}, len(t.header)-len(row)))
}

func (t *table) print(w io.Writer) {
	if len(t.rows) == 0 {
		return
	}
	fmt.Fprintf(w, "\n## %s\n\n| %s |\n%s|\n", t.title, strings.Join(t.header, " | "), strings.Repeat("|---", len(t.header)))
	for _, row := range t.rows {
		fmt.Fprintf(w, "| %s |\n", strings.Join(t.padded(row), " | "))
	}
}

// A targetTable sets each result beside its target.
type targetTable struct{ table }

func newTargets(title string) *targetTable {
	return &targetTable{table{title: title, header: []string{"Work", "Allot", "Baseline", "Result", "Target", "Met"}}}
}

func met(ok bool) string {
	if ok {
		return "yes"
	}
	return "**no**"
}

// timeRatio records work that may take at most some multiple of the baseline's time.
func (t *targetTable) timeRatio(name string, ours float64, baseline string, base, most float64) {
	t.add(name, duration(ours), baseline+": "+duration(base), fmt.Sprintf("%.2f× the time", ours/base), fmt.Sprintf("≤ %g×", most), met(ours/base <= most))
}

// speedRatio records work that must reach some multiple of the baseline's rate.
func (t *targetTable) speedRatio(name string, ours float64, baseline string, base, least float64) {
	t.add(name, rate(ours), baseline+": "+rate(base), fmt.Sprintf("%.2f× the rate", base/ours), fmt.Sprintf("≥ %g×", least), met(base/ours >= least))
}

func (t *targetTable) atMost(name string, got, most float64, format string) {
	t.add(name, fmt.Sprintf(format, got), "", "", "≤ "+fmt.Sprintf(format, most), met(got <= most))
}

func (t *targetTable) atLeast(name string, got, least float64, format string) {
	t.add(name, fmt.Sprintf(format, got), "", "", "≥ "+fmt.Sprintf(format, least), met(got >= least))
}

// scaled writes x to three digits in the unit that suits it. Each is a thousand of the one before.
func scaled(x float64, units ...string) string {
	for ; x >= 999.5 && len(units) > 1; units = units[1:] {
		x /= 1000
	}
	return figure(x) + units[0]
}

func figure(x float64) string {
	switch {
	case x >= 100:
		return thousands(int(math.Round(x)))
	case x >= 10:
		return fmt.Sprintf("%.1f", x)
	default:
		return fmt.Sprintf("%.2f", x)
	}
}

func duration(ns float64) string { return scaled(ns, " ns", " µs", " ms", " s") }

// rate turns the time of one operation into operations a second.
func rate(ns float64) string { return scaled(1e9/ns, "/s", " k/s", " M/s", " G/s") }

func thousands(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", thousands(n/1000), n%1000)
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return thousands(n) + " " + noun
}
