package main

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"sluice/internal/testbed"
)

// Placeholders in a workload's commands. Each is as wide as the digits that replace it.
const (
	keySlot    = "{key....}"
	serialSlot = "{serial....}"
	fewSlot    = "{few}" // one of fewValues
	microSlot  = "{unixmicro.....}"
)

const (
	manyKeys  = 100_000
	fewValues = 3
	// aKey is 14 bytes long.
	aKey = "user:" + keySlot
)

// A workload is what clients send.
type workload struct {
	name string
	// setup runs once, before any call.
	setup [][]string
	// call is the commands that make one call. They share one value of each placeholder.
	call [][]string
	// weight is how many calls that counts as, if not one.
	weight int
	// keys is how many values keySlot is drawn from. With none, each call has a new key.
	keys int
	// admitted reads a call's replies, if the call is a limiter's.
	admitted func(replies []byte) bool
	// share is the part of calls that should be admitted.
	share float64
}

func commands(lines ...string) [][]string {
	var split [][]string
	for _, line := range lines {
		split = append(split, strings.Fields(line))
	}
	return split
}

// notLimited reads an array of under ten integers whose first is "limited".
func notLimited(replies []byte) bool { return replies[len("*6\r\n:")] == '0' }

// limiter is a workload of CL.* calls that are all admitted.
func limiter(name string, keys int, lines ...string) workload {
	return workload{name: name, call: commands(lines...), keys: keys, admitted: notLimited, share: 1}
}

// serials numbers calls. Each load takes its own from one counter, so that none repeats.
var serials atomic.Int64

// A pipeline is an encoded request whose placeholders are rewritten in place.
type pipeline struct {
	request   []byte
	callBytes int
	depth     int
	keys      int
	// The offsets of each kind of placeholder in the first call.
	keyAt, serialAt, fewAt, microAt []int
}

func newPipeline(w *workload, depth int, after []string) *pipeline {
	var call []byte
	for _, args := range w.call {
		call = testbed.AppendCommand(call, args...)
	}
	p := &pipeline{
		request: bytes.Repeat(call, depth), callBytes: len(call), depth: depth, keys: w.keys,
		keyAt: offsets(call, keySlot), serialAt: offsets(call, serialSlot),
		fewAt: offsets(call, fewSlot), microAt: offsets(call, microSlot),
	}
	if after != nil {
		p.request = testbed.AppendCommand(p.request, after...)
	}
	return p
}

func offsets(text []byte, slot string) (found []int) {
	for from := 0; ; from += len(slot) {
		skipped := bytes.Index(text[from:], []byte(slot))
		if skipped < 0 {
			return found
		}
		from += skipped
		found = append(found, from)
	}
}

// fill rewrites the placeholders. New keys are numbered from first.
func (p *pipeline) fill(first int64, now time.Time) {
	var serial int64
	if p.serialAt != nil {
		serial = serials.Add(int64(p.depth)) - int64(p.depth)
	}
	micros := now.UnixMicro()
	for i := range p.depth {
		call, key := p.request[i*p.callBytes:], first+int64(i)
		if p.keys > 0 {
			key = int64(rand.IntN(p.keys))
		}
		putDigits(call, p.keyAt, len(keySlot), key)
		putDigits(call, p.serialAt, len(serialSlot), serial+int64(i))
		putDigits(call, p.fewAt, len(fewSlot), (first+int64(i))%fewValues)
		putDigits(call, p.microAt, len(microSlot), micros)
	}
}

func putDigits(call []byte, offsets []int, width int, value int64) {
	for _, at := range offsets {
		for i, rest := at+width-1, uint64(value); i >= at; i, rest = i-1, rest/10 {
			call[i] = byte('0' + rest%10)
		}
	}
}
