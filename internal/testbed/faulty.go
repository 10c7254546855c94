package testbed

import (
	"path/filepath"
	"time"

	"sluice/internal/faults"
)

// FaultyCluster is a cluster whose network, wall clocks and disks a test controls. Each node reaches
// each other through a relay of its own; clients connect directly.
type FaultyCluster struct {
	*Cluster
	plans map[*Node]*plan
	links map[[2]*Node]*link
}

type plan struct {
	faults.Plan
	path string
}

// link carries the connections that one node opens to another.
type link struct {
	relay        *Relay
	toward, back Flow
}

var faultyBuild = Build{Faults: true}

// NewFaultyCluster is NewCluster with fault hooks.
func NewFaultyCluster(t T, size int, flags ...string) *FaultyCluster {
	t.Helper()
	c := &FaultyCluster{Cluster: faultyBuild.NewCluster(t, size, flags...), plans: map[*Node]*plan{}, links: map[[2]*Node]*link{}}
	for _, n := range c.Nodes {
		c.wire(n)
	}
	return c
}

// StartFaultyCluster is NewFaultyCluster and Start.
func StartFaultyCluster(t T, size int, flags ...string) *FaultyCluster {
	t.Helper()
	c := NewFaultyCluster(t, size, flags...)
	c.Start()
	return c
}

// NewSpare prepares a node that is on the cluster's network and is not among its Nodes.
func (c *FaultyCluster) NewSpare(flags ...string) *Node {
	c.t.Helper()
	n := faultyBuild.NewNode(c.t, flags...)
	c.wire(n)
	return n
}

func (c *FaultyCluster) wire(n *Node) {
	own := &plan{Routes: map[string]string{}, path: filepath.Join(c.t.TempDir(), "plan")}
	n.Env = append(n.Env, faults.Variable+"="+own.path)
	c.plans[n] = own
	for other := range c.plans {
		if other != n {
			c.route(n, other)
			c.route(other, n)
		}
	}
}

func (c *FaultyCluster) route(from, to *Node) {
	relay := StartRelay(c.t, to.Addr)
	c.links[[2]*Node{from, to}] = &link{relay: relay}
	c.amend(from, func(p *faults.Plan) { p.Routes[to.Addr] = relay.Addr })
}

func (c *FaultyCluster) amend(n *Node, change func(*faults.Plan)) {
	p := c.plans[n]
	change(&p.Plan)
	Check(c.t, p.Save(p.path))
}

// SetSkew makes a node's wall clock wrong by this much.
func (c *FaultyCluster) SetSkew(n *Node, skew time.Duration) {
	c.amend(n, func(p *faults.Plan) { p.Skew = skew })
}

// SetDisk sets how a node's writes to its log fare.
func (c *FaultyCluster) SetDisk(n *Node, disk faults.Disk) {
	c.amend(n, func(p *faults.Plan) { p.Disk = disk })
}

func (c *FaultyCluster) adjust(change func(from, to *Node, l *link)) {
	for ends, l := range c.links {
		change(ends[0], ends[1], l)
		l.relay.Set(l.toward, l.back)
	}
}

// Block stalls the connections that one node opens to another, as a firewall would. Those opened the
// other way still work.
func (c *FaultyCluster) Block(caller, callee *Node) {
	c.adjust(func(from, to *Node, l *link) {
		if from == caller && to == callee {
			l.toward.Stalled, l.back.Stalled = true, true
		}
	})
}

// Mute stalls every byte from one node to another, whichever of them opened the connection.
func (c *FaultyCluster) Mute(sender, receiver *Node) {
	c.adjust(func(from, to *Node, l *link) {
		l.toward.Stalled = l.toward.Stalled || (from == sender && to == receiver)
		l.back.Stalled = l.back.Stalled || (from == receiver && to == sender)
	})
}

// Isolate cuts a node off from all others, both ways.
func (c *FaultyCluster) Isolate(n *Node) {
	for other := range c.plans {
		c.Block(n, other)
		c.Block(other, n)
	}
}

// Delay makes every byte between nodes take this long, each way.
func (c *FaultyCluster) Delay(delay time.Duration) {
	c.adjust(func(_, _ *Node, l *link) { l.toward.Delay, l.back.Delay = delay, delay })
}

// Drop closes the connections to and from a node, and loses what was on its way.
func (c *FaultyCluster) Drop(n *Node) {
	for ends, l := range c.links {
		if ends[0] == n || ends[1] == n {
			l.relay.Drop()
		}
	}
}

// Heal mends the network. What was stalled arrives late.
func (c *FaultyCluster) Heal() {
	c.adjust(func(_, _ *Node, l *link) { l.toward, l.back = Flow{}, Flow{} })
}
