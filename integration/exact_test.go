package integration_test

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"sluice/internal/testbed"
)

// limitsOf1000 has a call to each limiter that admits 1,000, and no more while a test runs.
var limitsOf1000 = []string{
	"CL.THROTTLE throttle 999 1 86400",
	"CL.WINDOW window 1000 365d",
	"CL.WINDOW sliding 1000 1d SLIDING",
	"CL.BUCKET bucket 1000 1 1d",
	"CL.LEAKY leaky 999 1 1h",
	"CL.ACQUIRE slots 1000 1d {id}",
	"CL.ALL WINDOW all:a 1200 1d SLIDING AND BUCKET all:b 1000 1 1d AND ACQUIRE all:c 1100 1d {id}",
	"CL.CHECK plan ann",
}

func TestRacingClientsGetExactlyTheLimitAlsoAfterEveryNodeIsKilled(t *testing.T) {
	for _, size := range []int{1, 3} {
		t.Run(strconv.Itoa(size)+" nodes", func(t *testing.T) {
			inParallel(t)
			c := testbed.Of(testbed.NewNode(t))
			if size > 1 {
				c = testbed.NewCluster(t, size)
			}
			c.Start()
			c.Nodes[0].Dial().Expect("CL.POLICY SET plan WINDOW 1000 1d SLIDING AND BUCKET 1300 1 1d", "OK")
			for _, want := range []int{1000, 0} {
				for _, command := range limitsOf1000 {
					if got := race(t, c.Nodes, command); got != want {
						t.Errorf("%s admitted %d, want %d", command, got, want)
					}
				}
				c.Kill()
				c.Start()
			}
			client := c.Nodes[0].Dial() // the bucket's refusals charged neither of the others
			client.Expect("CL.WINDOW all:a 1200 1d SLIDING COST 0", "[0 1200 200 ...")
			client.Expect("CL.ACQUIRE all:c 1100 1d peek COST 0", "[0 1100 100 ...")
		})
	}
}

func TestBlockedCallersOnThreeNodesLeaveEvenlySpaced(t *testing.T) {
	inParallel(t)
	const callers, spacing = 10, 300 * time.Millisecond
	c := testbed.StartCluster(t, 3)
	var clients []*testbed.Client
	for i := range callers {
		clients = append(clients, c.Nodes[i%3].Dial())
	}
	// A busy machine can only make a caller late, so the first is in its own turn and the rest are held to lower bounds.
	start := time.Now()
	left := make([]time.Duration, callers)
	var waiting sync.WaitGroup
	for i, client := range clients {
		waiting.Go(func() {
			reply, err := client.Call(words("CL.LEAKY pace %d 1 %v BLOCK", callers, spacing)...)
			if left[i] = time.Since(start); err != nil || reply.Items[0].Int != 0 {
				t.Errorf("got %v, %v", reply, err)
			}
		})
	}
	waiting.Wait()
	slices.Sort(left)
	for turn, at := range left {
		if due := time.Duration(turn) * spacing; at < due-2*time.Millisecond || at > left[0]+due+2500*time.Millisecond {
			t.Fatalf("callers left at %v, want them %v apart", left, spacing)
		}
	}
}

func TestAHeldCallerWhoLeavesFreesItsConnectionAndStaysCharged(t *testing.T) {
	inEachMode(t, func(t *testing.T, n *testbed.Node) {
		client := n.Dial()
		client.Expect("CL.LEAKY slow 5 1 55s BLOCK", "[0 6 5 ...")
		testbed.Check(t, client.Send(words("CL.LEAKY slow 5 1 55s BLOCK")))
		awaitStat(n, "held_replies", 1)
		n.Dial().Expect("INCR other", "1")
		testbed.Check(t, client.Close())
		awaitStat(n, "held_replies", 0)
		n.Dial().Expect("CL.LEAKY slow 5 1 55s COST 0", "[0 6 4 ...")
	})
}

func TestACrashedHoldersSlotComesBack(t *testing.T) {
	inEachMode(t, func(t *testing.T, n *testbed.Node) {
		client := n.Dial()
		client.Expect("CL.ACQUIRE jobs 2 1d steady", "[0 2 1 ...")
		start := time.Now()
		client.Expect("CL.ACQUIRE jobs 2 300ms crashed", "[0 2 0 ...")
		n.Await(func() error { return admitted(client.Must(words("CL.ACQUIRE jobs 2 1d next")...)) })
		if took := time.Since(start); took < 295*time.Millisecond {
			t.Errorf("the slot came back after %v", took)
		}
	})
}

func TestSampleDrawsAfreshOnEachCallAndNode(t *testing.T) {
	inParallel(t)
	const draws = 1000
	seen := map[string]bool{}
	for _, n := range testbed.StartCluster(t, 3).Nodes {
		var verdicts strings.Builder
		for _, reply := range n.Dial().Pipeline(slices.Repeat([][]string{words("CL.SAMPLE same 50")}, draws)...) {
			verdicts.WriteString(reply.Items[0].String())
		}
		// The bounds are over six standard deviations wide.
		if got := strings.Count(verdicts.String(), "0"); got < 400 || got > 600 || seen[verdicts.String()] {
			t.Errorf("%s admitted %d of %d: %s", n.Addr, got, draws, &verdicts)
		}
		seen[verdicts.String()] = true
	}
}
