package testbed

import (
	"fmt"
	"slices"
	"strings"
)

// Cluster is a set of nodes that were given each other as peers.
type Cluster struct {
	Nodes []*Node
	t     T
}

// NewCluster prepares size nodes, each with these flags and --peers.
func NewCluster(t T, size int, flags ...string) *Cluster {
	t.Helper()
	return Build{}.NewCluster(t, size, flags...)
}

// NewCluster prepares a cluster of this build.
func (b Build) NewCluster(t T, size int, flags ...string) *Cluster {
	t.Helper()
	c := &Cluster{t: t}
	for range size {
		c.Nodes = append(c.Nodes, b.NewNode(t, flags...))
	}
	c.SetPeers()
	return c
}

// StartCluster is NewCluster and Start.
func StartCluster(t T, size int, flags ...string) *Cluster {
	t.Helper()
	c := NewCluster(t, size, flags...)
	c.Start()
	return c
}

// Start starts the nodes that are not running, and waits until every node serves.
func (c *Cluster) Start() {
	c.t.Helper()
	for _, n := range c.Nodes {
		if !n.Running() {
			n.Launch()
		}
	}
	for _, n := range c.Nodes {
		n.AwaitReady()
	}
}

// Kill is kill -9 of every node.
func (c *Cluster) Kill() {
	for _, n := range c.Nodes {
		n.Kill()
	}
}

// Addrs lists the nodes' addresses.
func (c *Cluster) Addrs() []string {
	var addrs []string
	for _, n := range c.Nodes {
		addrs = append(addrs, n.Addr)
	}
	return addrs
}

// Leader waits until exactly one node says that it leads.
func (c *Cluster) Leader() *Node {
	c.t.Helper()
	var leaders []*Node
	Eventually(c.t, func() error {
		leaders = slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return !n.Leads() })
		if len(leaders) != 1 {
			return fmt.Errorf("%d nodes say that they lead", len(leaders))
		}
		return nil
	})
	return leaders[0]
}

// Follower returns a running node that is not the leader.
func (c *Cluster) Follower() *Node {
	c.t.Helper()
	return c.Others(c.Leader())[0]
}

// Others lists the running nodes but one.
func (c *Cluster) Others(but *Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n == but || !n.Running() })
}

// Of returns the cluster of nodes that were prepared one by one. SetPeers tells them of each other.
func Of(nodes ...*Node) *Cluster { return &Cluster{Nodes: nodes, t: nodes[0].t} }

// SetPeers gives each node all of Nodes as --peers, from its next start on.
func (c *Cluster) SetPeers() {
	for _, n := range c.Nodes {
		n.SetFlag("--join", "")
		n.SetFlag("--peers", strings.Join(c.Addrs(), ","))
	}
}

// Settle waits until each node is a voter, knows exactly Nodes as its members, and has caught up.
func (c *Cluster) Settle() {
	c.t.Helper()
	applied := 0
	for _, n := range c.Nodes {
		applied = max(applied, n.Stat("master_repl_offset"))
	}
	for _, n := range c.Nodes {
		n.Await(func() error {
			got := [...]int{n.Stat("raft_voter"), n.Stat("raft_voters"), n.Stat("raft_members"), min(applied, n.Stat("master_repl_offset"))}
			if want := [...]int{1, len(c.Nodes), len(c.Nodes), applied}; got != want {
				return fmt.Errorf("its vote, voters, members and applied entries are %v, want %v", got, want)
			}
			return nil
		})
		n.AwaitReady()
	}
}

// MoveLead makes a node the leader, with sluice transfer.
func (c *Cluster) MoveLead(to *Node) {
	c.t.Helper()
	to.Await(func() error {
		if to.Leads() {
			return nil
		}
		output, _ := Exec(c.t, to.path, "transfer", to.Addr, "--addr", to.Addr)
		if !to.Leads() {
			return fmt.Errorf("it does not lead after a transfer: %s", output)
		}
		return nil
	})
}
