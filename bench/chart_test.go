package bench

import (
	"fmt"
	"strings"
)

// A race is the nanoseconds that one ID took in this run.
type race struct {
	callers    int
	allot, add float64
}

var races []race

// peers holds, by number of callers, the millions of IDs a second of Leaf and
// CosId, and the nanoseconds of the atomic add beside them. They were measured
// separately, as docs/benchmarks.md says.
var peers = map[int]struct{ leaf, cosID, add float64 }{1: {46, 155, 2.1}, 2: {7, 74, 4.6}, 64: {7, 80, 4.6}}

// chart draws the races beside the peers' figures.
func chart() string {
	const left, width, line = 160.0, 410.0, 20
	var fastest float64
	for _, r := range races {
		fastest = max(fastest, r.add/r.allot)
	}
	var body strings.Builder
	y := 44
	for _, r := range races {
		fmt.Fprintf(&body, `<text x="16" y="%d" font-weight="600">%s</text>`+"\n", y+12, plural(r.callers, "caller"))
		peer := peers[r.callers]
		for _, bar := range []struct {
			name, colour string
			rate, add    float64
		}{
			{"Allot", "#1f6feb", 1000 / r.allot, r.add},
			{"CosId*", "#7d8590", peer.cosID, peer.add},
			{"Leaf*", "#7d8590", peer.leaf, peer.add},
		} {
			share := bar.rate * bar.add / 1000
			length := width * share / fastest
			fmt.Fprintf(&body, `<text x="%.0f" y="%d" text-anchor="end">%s</text><rect x="%.0f" y="%d" width="%.1f" height="15" rx="2" fill="%s"/><text x="%.1f" y="%d">%.2f× (%.0f M/s)</text>`+"\n",
				left-8, y+12, bar.name, left, y, length, bar.colour, left+length+6, y+12, share, bar.rate)
			y += line
		}
		y += line / 2
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="710" height="%[1]d" viewBox="0 0 710 %[1]d" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="710" height="%[1]d" rx="6" fill="#fff"/>
<text x="16" y="26" font-size="15" font-weight="600">IDs a second, as a multiple of a bare atomic add in the same run</text>
%[2]s<text x="16" y="%[3]d" fill="#59636e">* measured separately, on the same kind of machine</text>
</svg>
`, y+26, &body, y+12)
}
