package command

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"sluice/resp"
)

// DefaultMasterName is the name by which Sentinel-mode clients ask for the leader.
const DefaultMasterName = "sluice"

const switchMasterChannel = "+switch-master"

// Each node is also a sentinel, which watches its own cluster.
func init() {
	register("sentinel", container("sentinel", "Finds the leader for Sentinel-mode clients.", Local|NoScript|NoMulti,
		&Spec{Name: "get-master-addr-by-name", Arity: 3, Run: sentinelAddress, Syntax: "name", Summary: "Replies with the leader's host and port."},
		&Spec{Name: "masters", Arity: 2, Run: sentinelMasters, Summary: "Describes the leader, in a list."},
		&Spec{Name: "master", Arity: 3, Run: ofMaster(sentinelMaster), Syntax: "name", Summary: "Describes the leader."},
		&Spec{Name: "replicas", Arity: 3, Run: ofMaster(sentinelReplicas), Syntax: "name", Summary: "Describes the followers."},
		&Spec{Name: "slaves", Arity: 3, Run: ofMaster(sentinelReplicas), Syntax: "name", Summary: "Describes the followers."},
		&Spec{Name: "sentinels", Arity: 3, Run: ofMaster(sentinelOthers), Syntax: "name", Summary: "Describes the other nodes."},
		&Spec{Name: "myid", Arity: 2, Run: sentinelMyID, Summary: "Replies with this node's id."},
	))
}

func (f *Frontend) masterName() string { return cmp.Or(f.MasterName, DefaultMasterName) }

// ofMaster runs a subcommand that names the master, once there is a leader.
func ofMaster(run topologyHandler) func(*Context) {
	return func(c *Context) {
		if string(c.Args[2]) != c.Session.frontend.masterName() {
			c.Out.Error("ERR No such master with that name")
		} else if t := c.Session.settledTopology(); t.hasLeader {
			run(c, &t)
		} else {
			c.Out.Error(errClusterDown)
		}
	}
}

// sentinelAddress replies nil if it knows no leader, on which clients ask the next sentinel.
func sentinelAddress(c *Context) {
	if string(c.Args[2]) == c.Session.frontend.masterName() {
		if t := c.Session.settledTopology(); t.hasLeader {
			c.Out.Strings(t.leader.host, t.leader.portText())
			return
		}
	}
	c.Out.NullArray()
}

func sentinelMasters(c *Context) {
	t := c.Session.settledTopology()
	if !t.hasLeader {
		c.Out.Array(0)
		return
	}
	c.Out.Array(1)
	sentinelMaster(c, &t)
}

func sentinelMaster(c *Context, t *topology) {
	others := strconv.Itoa(len(t.nodes) - 1)
	writeInstance(c.Out, t.leader, c.Session.frontend.masterName(), "master",
		"role-reported", "master", "config-epoch", strconv.FormatUint(t.Term, 10),
		"num-slaves", others, "num-other-sentinels", others, "quorum", strconv.Itoa(t.majority()))
}

func sentinelReplicas(c *Context, t *topology) {
	c.Out.Array(len(t.followers()))
	for _, node := range t.followers() {
		link := "err"
		if node.Reachable {
			link = "ok"
		}
		writeInstance(c.Out, node, node.Address, "slave",
			"role-reported", "slave", "master-link-status", link, "master-host", t.leader.host, "master-port", t.leader.portText(),
			"slave-priority", "100", "slave-repl-offset", strconv.FormatUint(node.Applied, 10))
	}
}

func sentinelOthers(c *Context, t *topology) {
	others := slices.DeleteFunc(t.nodes, func(node endpoint) bool { return node.Self })
	c.Out.Array(len(others))
	for _, node := range others {
		writeInstance(c.Out, node, node.ID, "sentinel")
	}
}

func sentinelMyID(c *Context) { c.Out.BulkString(c.Session.topology().self.ID) }

func writeInstance(out *resp.Writer, node endpoint, name, flags string, more ...string) {
	if !node.Reachable && !node.Leader {
		flags = "s_down," + flags + ",disconnected"
	}
	writeStringMap(out, append([]string{"name", name, "ip", node.host, "port", node.portText(), "runid", node.ID, "flags", flags}, more...)...)
}

// announceLeaders tells this node's subscribers of each new leader, for as long as any listens.
// It is called after each subscription.
func (f *Frontend) announceLeaders() {
	channel := []byte(switchMasterChannel)
	if f.Hub.Receivers(channel) == 0 || f.Hub.announcing.Swap(true) {
		return
	}
	status := f.Engine.Status()
	last, known := status.Leader()
	go func() {
		for f.Hub.Receivers(channel) > 0 {
			time.Sleep(leaderPoll)
			status := f.Engine.Status()
			if leader, ok := status.Leader(); ok && leader.Address != last.Address {
				if !known {
					last = leader
				}
				from, to := newEndpoint(last), newEndpoint(leader)
				f.Hub.Deliver(channel, fmt.Appendf(nil, "%s %s %d %s %d", f.masterName(), from.host, from.port, to.host, to.port))
				last, known = leader, true
			}
		}
		f.Hub.announcing.Store(false)
		f.announceLeaders() // for a client that subscribed just now
	}()
}
