package command

import (
	"bytes"
	"fmt"
)

// To Cluster-mode clients, sluice is one shard: the leader owns every slot.
const (
	clusterSlots = 16384

	errNoCluster   = "ERR This instance has cluster support disabled" // rueidis needs these very words
	errClusterDown = "CLUSTERDOWN no leader is known"
)

func init() {
	const flags = Local | NoScript
	accept := inCluster(func(c *Context, _ *topology) { c.Out.OK() })
	register("cluster",
		container("cluster", "Describes the cluster as one shard.", flags,
			&Spec{Name: "slots", Arity: 2, Flags: NoMulti, Run: withLeader(clusterSlotMap), Summary: "Lists the one range of slots and its nodes."},
			&Spec{Name: "shards", Arity: 2, Flags: NoMulti, Run: withLeader(clusterShards), Summary: "Lists the one shard and its nodes."},
			&Spec{Name: "nodes", Arity: 2, Flags: NoMulti, Run: withLeader(clusterNodes), Summary: "Lists the nodes as text."},
			&Spec{Name: "info", Arity: 2, Run: inCluster(clusterInfo), Summary: "Describes the cluster's state."},
			&Spec{Name: "myid", Arity: 2, Run: inCluster(clusterMyID), Summary: "Replies with this node's id."},
			&Spec{Name: "keyslot", Arity: 3, Run: inCluster(clusterKeySlot), Syntax: "name", Summary: "Replies with a key's slot."},
		),
		&Spec{Name: "readonly", Arity: 1, Flags: flags, Run: accept, Summary: "Has no effect, since every node serves every command."},
		&Spec{Name: "readwrite", Arity: 1, Flags: flags, Run: accept, Summary: "Has no effect, since every node serves every command."},
		&Spec{Name: "asking", Arity: 1, Flags: flags, Run: accept, Summary: "Has no effect, since slots never move."},
	)
}

type topologyHandler func(*Context, *topology)

// inCluster refuses a command on a lone node.
func inCluster(run topologyHandler) func(*Context) {
	return func(c *Context) {
		if t := c.Session.topology(); t.clustered() {
			run(c, &t)
		} else {
			c.Out.Error(errNoCluster)
		}
	}
}

// withLeader also refuses it when no leader appears, so that the client asks another node.
func withLeader(run topologyHandler) func(*Context) {
	return inCluster(func(c *Context, _ *topology) {
		if t := c.Session.settledTopology(); t.hasLeader {
			run(c, &t)
		} else {
			c.Out.Error(errClusterDown)
		}
	})
}

func clusterSlotMap(c *Context, t *topology) {
	nodes := append([]endpoint{t.leader}, t.replicas()...)
	c.Out.Array(1)
	c.Out.Array(2 + len(nodes))
	c.Out.Int(0)
	c.Out.Int(clusterSlots - 1)
	for _, node := range nodes {
		c.Out.Array(4)
		writeIntField(c.Out, node.host, node.port)
		c.Out.BulkString(node.ID)
		c.Out.Map(0)
	}
}

func clusterShards(c *Context, t *topology) {
	c.Out.Array(1)
	c.Out.Map(2)
	c.Out.BulkString("slots")
	c.Out.Ints(0, clusterSlots-1)
	c.Out.BulkString("nodes")
	c.Out.Array(len(t.nodes))
	for _, node := range t.nodes {
		role, health := "replica", "online"
		if node.Leader {
			role = "master"
		} else if !node.Reachable {
			health = "fail"
		}
		c.Out.Map(7)
		writeFields(c.Out, "id", node.ID)
		writeIntField(c.Out, "port", node.port)
		writeFields(c.Out, "ip", node.host, "endpoint", node.host, "role", role)
		writeIntField(c.Out, "replication-offset", int64(node.Applied))
		writeFields(c.Out, "health", health)
	}
}

func clusterNodes(c *Context, t *topology) {
	var text []byte
	for _, node := range t.nodes {
		flags, master, link := "slave", t.leader.ID, "connected"
		if node.Leader {
			flags, master, link = "master", "-", fmt.Sprintf("connected 0-%d", clusterSlots-1)
		} else if !node.Reachable {
			flags, link = "slave,fail", "disconnected"
		}
		if node.Self {
			flags = "myself," + flags
		}
		text = fmt.Appendf(text, "%s %s:%d@%[3]d %s %s 0 0 %d %s\n", node.ID, node.host, node.port, flags, master, t.Term, link)
	}
	c.Out.Verbatim("txt", text)
}

func clusterInfo(c *Context, t *topology) {
	state, served := "fail", 0
	if t.hasLeader && t.Problem == "" {
		state, served = "ok", clusterSlots
	}
	var text infoText
	text.add("cluster_state", state)
	text.count("cluster_slots_assigned", clusterSlots)
	text.count("cluster_slots_ok", served)
	text.count("cluster_slots_pfail", 0)
	text.count("cluster_slots_fail", clusterSlots-served)
	text.count("cluster_known_nodes", len(t.nodes))
	text.count("cluster_size", 1)
	text.total("cluster_current_epoch", t.Term)
	text.total("cluster_my_epoch", t.Term)
	c.Out.Verbatim("txt", text)
}

func clusterMyID(c *Context, t *topology) { c.Out.BulkString(t.self.ID) }

func clusterKeySlot(c *Context, _ *topology) { c.Out.Int(int64(KeySlot(c.Args[2]))) }

// KeySlot is the CRC-16/XMODEM of the key, or of its {tag} if it has one, modulo the slots.
func KeySlot(key []byte) uint16 {
	_, afterBrace, _ := bytes.Cut(key, []byte("{"))
	if tag, _, closed := bytes.Cut(afterBrace, []byte("}")); closed && len(tag) > 0 {
		key = tag
	}
	var crc uint16
	for _, b := range key {
		crc ^= uint16(b) << 8
		for range 8 {
			crc = crc<<1 ^ 0x1021*(crc>>15)
		}
	}
	return crc % clusterSlots
}
