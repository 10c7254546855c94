package main

import (
	"fmt"
	"html"
	"slices"
	"strings"
	"time"
)

func printHeader(titles ...string) {
	printRow(titles...)
	fmt.Println(strings.Repeat("|---", len(titles)) + "|")
}

func printRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

// figure keeps about three digits.
func figure(value float64) string {
	switch {
	case value >= 100:
		return fmt.Sprintf("%.0f", value)
	case value >= 10:
		return fmt.Sprintf("%.1f", value)
	default:
		return fmt.Sprintf("%.2f", value)
	}
}

func millis(d time.Duration) string { return figure(d.Seconds() * 1000) }

func megabytes(bytes int) string { return figure(float64(bytes) / 1e6) }

// chart draws a bar for each row that has Redis beside it, with a line where the two are level.
func chart(results []result) []byte {
	const labelWidth, barsWidth, figuresWidth, top, pitch = 570, 330, 130, 56, 22
	results = slices.DeleteFunc(slices.Clone(results), func(r result) bool { return !strings.HasSuffix(r.theirs.system, "Redis") })
	widest := 1.0
	for _, r := range results {
		widest = max(widest, r.ratio())
	}
	x := func(ratio float64) float64 { return labelWidth + barsWidth*ratio/widest }
	bottom := top + pitch*len(results)
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12" fill="#1f2328">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="12" y="24" font-size="15" font-weight="bold">Calls a second, as a multiple of Redis 8.8's</text>
`, labelWidth+barsWidth+figuresWidth, bottom+12)
	for i, r := range results {
		y, colour := top+pitch*i, "#0b7285"
		if r.ratio() < 1 {
			colour = "#c2410c"
		}
		label := fmt.Sprintf("%s: %s, %d deep, beside %s", r.ours.system, r.ours.work, r.depth, r.theirs.system)
		if r.connections > 0 {
			label += fmt.Sprintf(", %d conn.", r.connections)
		}
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, labelWidth-8, y+12, html.EscapeString(label))
		svg = fmt.Appendf(svg, `<rect x="%d" y="%d" width="%.1f" height="16" fill="%s"/>`, labelWidth, y, x(r.ratio())-labelWidth, colour)
		svg = fmt.Appendf(svg, "<text x=\"%.1f\" y=\"%d\">%.1fx, %.0fk/s</text>\n", x(max(1, r.ratio()))+6, y+12, r.ratio(), r.ours.rate/1000)
	}
	return fmt.Appendf(svg, `<path d="M%.1[1]f %[2]dV%[3]d" stroke="#1f2328" stroke-dasharray="3 3"/>
<text x="%.1[1]f" y="%[4]d" text-anchor="middle">Redis</text>
</svg>
`, x(1), top-6, bottom, top-10)
}
