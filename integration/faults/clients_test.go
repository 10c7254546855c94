package faults_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"sluice/internal/testbed"
)

// An object takes no more writes once it has this many calls, or unknown outcomes. That keeps its
// history quick to check.
const maxCalls, maxUnknown = 400, 4

// An object is a key and its history.
type object struct {
	kind    kind
	key     string
	calls   []porcupine.Operation
	unknown int
}

// A history is everything that clients saw.
type history struct {
	t     *testing.T
	start time.Time

	mu      sync.Mutex
	objects []*object
	open    []*object // the one of each kind that takes writes
	// How many calls had a reply, an unknown outcome, and an error that said that nothing was run.
	answered, unknown, notRun int
}

func newHistory(t *testing.T) *history {
	return &history{t: t, start: time.Now(), open: make([]*object, len(kinds))}
}

func (h *history) now() int64 { return int64(time.Since(h.start)) }

// A request is a call with its object.
type request struct {
	*call
	object *object
}

// draw picks a write, a read, or a read of an old object.
func (h *history) draw(random *rand.Rand) request {
	h.mu.Lock()
	defer h.mu.Unlock()
	which := random.IntN(len(kinds))
	o := h.open[which]
	if o == nil || len(o.calls) >= maxCalls || o.unknown >= maxUnknown {
		o = &object{kind: kinds[which], key: fmt.Sprint(kinds[which].name, ":", len(h.objects))}
		h.open[which], h.objects = o, append(h.objects, o)
	}
	switch random.IntN(10) {
	case 0:
		o = h.objects[random.IntN(len(h.objects))]
		fallthrough
	case 1, 2:
		return request{o.kind.read(o.key), o}
	default:
		return request{o.kind.write(o.key, random), o}
	}
}

// send makes requests in one pipeline, and records them. It reports whether all were answered.
func (h *history) send(client int, conn *testbed.Conn, requests []request) bool {
	var commands [][]string
	for _, r := range requests {
		commands = append(commands, r.commands...)
	}
	sent := h.now()
	replies, _ := conn.Exchange(commands...) // the replies that are missing are unknown outcomes
	received := h.now()

	h.mu.Lock()
	defer h.mu.Unlock()
	before := h.answered
	for _, r := range requests {
		operation := porcupine.Operation{ClientId: client, Input: r.call, Call: sent, Output: unknown, Return: math.MaxInt64}
		own := replies[:min(len(replies), len(r.commands))]
		replies = replies[len(own):]
		var failure string
		if len(own) == len(r.commands) && own[len(own)-1].Err() != nil {
			failure, _, _ = strings.Cut(own[len(own)-1].Text, " ")
		}
		switch {
		case len(own) < len(r.commands) || failure == "UNKNOWN":
			if h.unknown++; r.onlyReads {
				continue
			}
			r.object.unknown++
		case failure == "CLUSTERDOWN" || failure == "TRYAGAIN" || failure == "EXECABORT":
			h.notRun++ // left out, so the check fails if it took effect
			continue
		case failure != "":
			h.t.Errorf("%q: %v", r.commands, own)
			continue
		default:
			h.answered++
			operation.Output, operation.Return = r.see(own[len(own)-1]), received
		}
		r.object.calls = append(r.object.calls, operation)
	}
	return h.answered-before == len(requests)
}

// work calls random nodes until done is closed.
func (h *history) work(client int, random *rand.Rand, addrs []string, done <-chan struct{}) {
	resting := func(most time.Duration) bool {
		select {
		case <-done:
			return false
		case <-time.After(time.Duration(random.Int64N(int64(most)))):
			return true
		}
	}
	for resting(20 * time.Millisecond) {
		// Half of the clients give up on a stuck node soon, so that some are always busy on the others.
		conn, err := testbed.Connect(addrs[random.IntN(len(addrs))], []time.Duration{400 * time.Millisecond, 5 * time.Second}[client%2])
		if err != nil {
			continue
		}
		for turn := 0; turn < 200 && resting(8*time.Millisecond); turn++ {
			requests := make([]request, 1+random.IntN(3))
			for i := range requests {
				requests[i] = h.draw(random)
			}
			if !h.send(client, conn, requests) {
				break
			}
		}
		_ = conn.Close()
	}
}

// audit reads the latest objects through a node.
func (h *history) audit(client int, n *testbed.Node, latest int) {
	h.mu.Lock()
	var requests []request
	for _, o := range h.objects[max(0, len(h.objects)-latest):] {
		requests = append(requests, request{o.kind.read(o.key), o})
	}
	h.mu.Unlock()
	for part := range slices.Chunk(requests, 100) {
		n.Await(func() error {
			conn, err := n.Connect(testbed.Patience)
			if err != nil {
				return err
			}
			defer func() { _ = conn.Close() }()
			if !h.send(client, conn, part) {
				return fmt.Errorf("not every read was answered")
			}
			return nil
		})
	}
}

// check fails for each object whose history no order of its calls explains.
func (h *history) check() {
	const shown = 3
	wrong := 0
	for _, o := range h.objects {
		switch porcupine.CheckOperationsTimeout(model, o.calls, time.Minute) {
		case porcupine.Ok:
		case porcupine.Unknown:
			h.t.Errorf("the history of %s could not be checked in a minute", o.key)
		default:
			if wrong++; wrong <= shown {
				h.t.Errorf("the history of %s is not linearizable:\n%s", o.key, explain(o.calls))
			}
		}
	}
	h.t.Logf("%d calls answered, %d of unknown outcome and %d not run; %d of %d histories are not linearizable",
		h.answered, h.unknown, h.notRun, wrong, len(h.objects))
}

// explain shows the end of the longest order that fits, and the calls that cannot come next.
func explain(calls []porcupine.Operation) string {
	const context = 6
	slices.SortFunc(calls, func(a, b porcupine.Operation) int { return int(a.Call - b.Call) })
	_, info := porcupine.CheckOperationsVerbose(model, calls, time.Minute)
	var longest []int
	for _, order := range info.PartialLinearizations()[0] {
		if len(order) > len(longest) {
			longest = order
		}
	}
	var text strings.Builder
	show := func(mark string, c porcupine.Operation) {
		fmt.Fprintf(&text, "  %s sent at %v: %s\n", mark, time.Duration(c.Call).Round(time.Millisecond), model.DescribeOperation(c.Input, c.Output))
	}
	for _, i := range longest[max(0, len(longest)-context):] {
		show("fits ", calls[i])
	}
	for i, left := 0, context; i < len(calls) && left > 0; i++ {
		if !slices.Contains(longest, i) {
			show("stuck", calls[i])
			left--
		}
	}
	return text.String()
}
