package httpapi

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/allot/allot/internal/expect"
)

func TestAChartHoldsTheLatestRatesOfAllSchemes(t *testing.T) {
	segments, ordered := stream{schemeSegment, "a"}, stream{"ordered", "a"}
	issued := int64(1e6) // from before the first sample
	s := &sample{at: time.Unix(0, 0), totals: map[stream]int64{segments: issued}}
	for i := int64(1); i <= chartLength+10; i++ {
		issued += 2 * i
		s = s.next(time.Unix(2*i, 0), map[stream]int64{segments: issued, ordered: 2000 * i})
	}
	chart := s.charts["a"]
	expect.Equal(t, "the length", len(chart), chartLength)
	expect.Equal(t, "the ends", [2]float32{chart[0], chart[chartLength-1]}, [2]float32{1011, 1010 + chartLength})
	if !slices.Equal(chart, s.chart) || !slices.Equal(chart, s.chartOf([]string{"a", "unused"})) {
		t.Errorf("the tag's chart is %v, and the server's %v", chart, s.chart)
	}
}

func TestOnlySoManyTagsHaveAChartAndAnIdleOneMakesWay(t *testing.T) {
	totals := map[stream]int64{}
	for i := range maxCharts + 5 {
		totals[stream{schemeSegment, fmt.Sprint(i)}] = 1
	}
	s := (&sample{at: time.Unix(0, 0)}).next(time.Unix(1, 0), totals)
	expect.Equal(t, "charts", len(s.charts), maxCharts)
	expect.Equal(t, "rates", len(s.rates), maxCharts+5)

	s = &sample{charts: map[string][]float32{"idle": append([]float32{1}, make([]float32, chartLength-1)...)}}
	expect.Equal(t, "charts after five idle minutes", len(s.next(time.Now(), nil).charts), 0)
}
