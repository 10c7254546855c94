package main

import (
	"fmt"
	"strings"
	"time"
)

// The layout, in pixels.
const (
	left       = 270
	top        = 44
	pitch      = 7 // between marks
	laneHeight = 76
	right      = left + columns*pitch
)

// The marks' styles.
const (
	arrived = `fill="#57606a"`
	passed  = `fill="#0969da"`
	waited  = `fill="#d97706"`
	refused = `fill="none" stroke="#8c959f"`
)

type picture struct{ strings.Builder }

func (p *picture) add(format string, values ...any) {
	fmt.Fprintf(&p.Builder, format+"\n", values...)
}

func (p *picture) text(x, y int, style, text string) {
	p.add(`<text x="%d" y="%d" %s>%s</text>`, x, y, style, text)
}

func (p *picture) mark(x, y int, style string) {
	p.add(`<circle cx="%d" cy="%d" r="2.7" %s/>`, x, y, style)
}

// stack draws marks from a height above a lane's line, upwards for a direction of 1 and downwards for -1.
func (p *picture) stack(column, line, from, count, direction int, style string) {
	for i := range count {
		p.mark(left+column*pitch+pitch/2, line-direction*(5+(from+i)*pitch), style)
	}
}

// lane draws the labels and the line of the i'th lane, and returns the line's height.
func (p *picture) lane(i int, title, command string) int {
	line := top + i*laneHeight + laneHeight/2
	p.text(16, line-4, `font-weight="600"`, title)
	p.text(16, line+14, `font-family="monospace" font-size="12" fill="#57606a"`, command)
	p.add(`<path d="M%d %dH%d" stroke="#afb8c1"/>`, left, line, right)
	return line
}

func draw(lanes []*lane) string {
	var p picture
	bottom := top + (len(lanes)+1)*laneHeight
	p.add(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="14" fill="#1f2328">`, right+90, bottom+30)
	p.add(`<title>The same bursty traffic through each limiter</title><rect width="100%%" height="100%%" fill="#fff"/>`)
	for i, key := range [][2]string{{passed, "admitted at once"}, {waited, "admitted, and goes ahead here"}, {refused, "refused"}} {
		x := left + []int{4, 160, 410}[i]
		p.mark(x, 21, key[0])
		p.text(x+10, 26, "", key[1])
	}
	p.text(right+76, 26, `text-anchor="end"`, "admitted")
	for column := 0; column <= columns; column += int(window / step) {
		p.add(`<path d="M%d %dV%d" stroke="#e4e8ec"/>`, left+column*pitch, top, bottom)
		p.text(left+column*pitch, bottom+18, `text-anchor="middle" fill="#57606a"`, (time.Duration(column) * step).String())
	}

	line, sent := p.lane(0, "Calls as they arrive", "one mark each"), 0
	for column := range columns {
		p.stack(column, line, 0, arrivals(column), 1, arrived)
		sent += arrivals(column)
	}
	for i, l := range lanes {
		line, admitted := p.lane(i+1, l.title, l.command), 0
		for column := range columns {
			p.stack(column, line, 0, l.passed[column], 1, passed)
			p.stack(column, line, l.passed[column], l.waited[column], 1, waited)
			p.stack(column, line, 0, l.refused[column], -1, refused)
			admitted += l.passed[column] + l.waited[column]
		}
		p.text(right+76, line+5, `text-anchor="end"`, fmt.Sprintf("%d of %d", admitted, sent))
	}
	p.add("</svg>")
	return p.String()
}
