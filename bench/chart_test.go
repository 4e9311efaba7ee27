package bench

import (
	"fmt"
	"strings"
)

// cursorSpeed holds, by number of callers, a cursor's rate in this run as a multiple
// of the atomic add's.
var cursorSpeed = map[int]float64{}

// sideBySide holds millions of IDs a second from one shared counter. They were
// measured separately, in one run, as docs/benchmarks.md says.
var sideBySide = []struct {
	callers                 int
	allot, cosID, leaf, add float64
}{{1, 179, 185, 43, 221}, {2, 100, 88, 3.7, 136}, {64, 101, 85, 3.6, 129}}

// chart draws the cursor beside the shared counters.
func chart() string {
	const left, width, line = 190.0, 440.0, 20
	var body strings.Builder
	y := 44
	for _, r := range sideBySide {
		fmt.Fprintf(&body, `<text x="16" y="%d" font-weight="600">%s</text>`+"\n", y+12, plural(r.callers, "caller"))
		fastest := max(cursorSpeed[r.callers], 1) // each group has its own scale
		for _, bar := range []struct {
			name, colour string
			speed        float64
		}{
			{"Allot, cursor", "#1f6feb", cursorSpeed[r.callers]},
			{"Allot, shared*", "#1f6feb", r.allot / r.add},
			{"CosId*", "#7d8590", r.cosID / r.add},
			{"Leaf*", "#7d8590", r.leaf / r.add},
		} {
			if bar.speed == 0 {
				continue
			}
			length := width * bar.speed / fastest
			fmt.Fprintf(&body, `<text x="%.0f" y="%d" text-anchor="end">%s</text><rect x="%.0f" y="%d" width="%.1f" height="15" rx="2" fill="%s"/><text x="%.1f" y="%d">%.2f×</text>`+"\n",
				left-8, y+12, bar.name, left, y, length, bar.colour, left+length+6, y+12, bar.speed)
			y += line
		}
		y += line / 2
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="710" height="%[1]d" viewBox="0 0 710 %[1]d" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="710" height="%[1]d" rx="6" fill="#fff"/>
<text x="16" y="26" font-size="15" font-weight="600">IDs a second, as a multiple of a bare atomic add in the same run</text>
%[2]s<text x="16" y="%[3]d" fill="#59636e">* measured separately, side by side in one run</text>
</svg>
`, y+26, &body, y+12)
}
