// Package faults_test drives a cluster of real processes through faults, and checks that what its
// clients saw is linearizable. A seed fixes the faults and the calls, though not their timing.
package faults_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"sluice/internal/testbed"
)

var (
	faultCount = flag.Int("faults", len(allFaults), "how many faults to inject; the default is one of each kind")
	seed       = flag.Uint64("seed", 1, "the seed of the faults and calls; 0 draws one")
)

const (
	clients = 12
	// recentObjects covers those that were written during one fault.
	recentObjects = 60
)

func TestHistoriesAreLinearizableUnderFaults(t *testing.T) {
	if testing.Short() {
		t.Skip("starts real processes")
	}
	if *seed == 0 {
		*seed = rand.Uint64()
	}
	t.Logf("seed %d", *seed)
	// Snapshots come about once a second, so that they meet every other fault.
	flags := []string{"--snapshot-after", "128KB"}
	c := testbed.StartFaultyCluster(t, 3, flags...)
	c.Settle()
	n := &nemesis{FaultyCluster: c, t: t, random: rand.New(rand.NewPCG(*seed, 0)), spares: []*testbed.Node{c.NewSpare(flags...), c.NewSpare(flags...)}}

	h := newHistory(t)
	defer h.check() // also after a cluster that did not recover
	addrs, done := testbed.Of(slices.Concat(n.Nodes, n.spares)...).Addrs(), make(chan struct{})
	var working sync.WaitGroup
	for client := range clients {
		working.Go(func() { h.work(client, rand.New(rand.NewPCG(*seed, uint64(1+client))), addrs, done) })
	}
	stop := sync.OnceFunc(func() { close(done); working.Wait() })
	defer stop()

	var order []int
	for i := 0; i < *faultCount && !t.Failed(); i++ {
		if len(order) == 0 {
			order = n.random.Perm(len(allFaults))
		}
		n.inflict(allFaults[order[0]], h)
		order = order[1:]
	}
	stop()
	for _, node := range n.Nodes {
		n.MoveLead(node)
		h.audit(clients, node, len(h.objects))
	}
	if h.answered < 10**faultCount {
		t.Errorf("only %d calls were answered", h.answered)
	}
}

func (n *nemesis) inflict(f fault, h *history) {
	time.Sleep(100 * time.Millisecond) // lets clients spread over the nodes again
	victim, role := n.Leader(), "leader"
	if follower := n.pick(n.Others(victim)); n.random.IntN(4) == 0 {
		victim, role = follower, "follower"
	}
	n.t.Logf("%v: %s; the victim is %s %s, of %d nodes", time.Duration(h.now()).Round(time.Millisecond), f.name, role, victim.Addr, len(n.Nodes))
	f.strike(n, victim)
	n.mend(victim)
	// Only the leader's state is ever read. What the fault did to the victim's shows once that leads.
	if n.random.IntN(3) > 0 && slices.Contains(n.Nodes, victim) {
		n.MoveLead(victim)
	}
	h.audit(clients, n.pick(n.Nodes), recentObjects)
}
