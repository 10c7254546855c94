package faults_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"sluice/internal/faults"
	"sluice/internal/testbed"
)

// A nemesis harms a cluster, and mends it after each fault.
type nemesis struct {
	*testbed.FaultyCluster
	t      *testing.T
	random *rand.Rand
	spares []*testbed.Node
}

// A fault strikes a victim, which is the leader more often than not, and lasts until it returns.
type fault struct {
	name   string
	strike func(n *nemesis, victim *testbed.Node)
}

var allFaults = []fault{
	{"kill -9", func(n *nemesis, victim *testbed.Node) { victim.Kill(); n.linger() }},
	{"kill -9 of every node", func(n *nemesis, _ *testbed.Node) { n.Kill() }},
	{"kill -9 of a majority", func(n *nemesis, victim *testbed.Node) {
		for _, other := range n.Others(victim) {
			other.Kill()
		}
		n.linger()
	}},
	{"SIGTERM", func(_ *nemesis, victim *testbed.Node) { victim.Term() }},
	{"pause", func(n *nemesis, victim *testbed.Node) { victim.Pause(); n.linger(); victim.Resume() }},
	{"partition", func(n *nemesis, victim *testbed.Node) { n.Isolate(victim); n.linger() }},
	{"partition, then kill -9", func(n *nemesis, victim *testbed.Node) { n.Isolate(victim); n.linger(); victim.Kill(); n.Drop(victim) }},
	{"partition between two nodes", func(n *nemesis, victim *testbed.Node) {
		other := n.pick(n.Others(victim))
		n.Block(victim, other)
		n.Block(other, victim)
		n.linger()
	}},
	{"one-way partition, outward", func(n *nemesis, victim *testbed.Node) {
		n.toEachOther(victim, []func(a, b *testbed.Node){n.Mute, n.Block}[n.random.IntN(2)])
	}},
	{"one-way partition, inward", func(n *nemesis, victim *testbed.Node) {
		cut := []func(a, b *testbed.Node){n.Mute, n.Block}[n.random.IntN(2)]
		n.toEachOther(victim, func(a, b *testbed.Node) { cut(b, a) })
	}},
	{"delay and dropped connections", func(n *nemesis, victim *testbed.Node) {
		n.Delay(time.Duration(1+n.random.IntN(60)) * time.Millisecond)
		for range 4 {
			time.Sleep(time.Duration(n.random.IntN(200)) * time.Millisecond)
			n.Drop(victim)
		}
	}},
	{"wiped disk", func(n *nemesis, victim *testbed.Node) { victim.Wipe(); n.linger() }},
	{"bad disk", func(n *nemesis, victim *testbed.Node) {
		n.SetDisk(victim, []faults.Disk{faults.DiskFull, faults.DiskFailing, faults.DiskHung}[n.random.IntN(3)])
		if n.linger(); n.random.IntN(2) == 0 {
			victim.Kill()
		}
		n.SetDisk(victim, faults.DiskSound)
	}},
	{"clock step", (*nemesis).stepClock},
	{"membership change", (*nemesis).changeMembers},
}

func (n *nemesis) pick(nodes []*testbed.Node) *testbed.Node { return nodes[n.random.IntN(len(nodes))] }

// linger lets a fault last: mostly about as long as an election, and now and then until calls give up.
func (n *nemesis) linger() {
	if n.random.IntN(12) == 0 {
		time.Sleep(2500 * time.Millisecond)
	}
	time.Sleep(time.Duration(100+n.random.IntN(700)) * time.Millisecond)
}

func (n *nemesis) toEachOther(victim *testbed.Node, cut func(victim, other *testbed.Node)) {
	for _, other := range n.Others(victim) {
		cut(victim, other)
	}
	n.linger()
}

// stepClock leaves the victim's clock wrong through the faults that follow, until the next step.
func (n *nemesis) stepClock(victim *testbed.Node) {
	for _, node := range slices.Concat(n.Nodes, n.spares) {
		n.SetSkew(node, 0)
	}
	time.Sleep(time.Second) // until no node remembers the last wrong clock, or two would be wrong at once
	n.SetSkew(victim, []time.Duration{time.Hour, -time.Hour}[n.random.IntN(2)])
}

// changeMembers adds or removes a node, to keep three to five, while the victim is cut off for a moment.
func (n *nemesis) changeMembers(victim *testbed.Node) {
	disturb := func() {
		time.Sleep(time.Duration(n.random.IntN(60)) * time.Millisecond)
		n.Isolate(victim)
		n.linger()
		n.Heal()
	}
	if len(n.Nodes) == 3 || (len(n.spares) > 0 && n.random.IntN(3) == 0) {
		joiner := n.spares[0]
		joiner.SetFlag("--peers", "")
		joiner.SetFlag("--join", n.pick(n.Others(victim)).Addr)
		joiner.Launch()
		disturb()
		n.Nodes, n.spares = append(n.Nodes, joiner), n.spares[1:]
	} else {
		leaver := n.pick(n.Nodes)
		n.Nodes, n.spares = n.Others(leaver), append(n.spares, leaver)
		remove := testbed.NewProcess(n.t, "remove", testbed.Binary(n.t), "remove", leaver.Addr, "--addr", n.pick(n.Nodes).Addr)
		remove.Launch()
		disturb()
		testbed.Eventually(n.t, func() error {
			if remove.Wait(); n.Leader().Stat("raft_members") != len(n.Nodes) {
				remove.Launch()
				return fmt.Errorf("%s is still a member", leaver.Addr)
			}
			return nil
		})
		n.Settle()
		leaver.Wipe()
	}
	n.SetPeers()
}

// mend brings every node back, and waits until all vote and serve.
func (n *nemesis) mend(victim *testbed.Node) {
	if n.random.IntN(2) == 0 {
		n.Drop(victim) // what a partition held back is lost, or else arrives late
	}
	n.Heal()
	n.Start()
	n.Settle()
}
