package cluster

import (
	"context"
	"iter"
	"math"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"sluice/cluster/disk"
	"sluice/cluster/peer"
	"sluice/cluster/replica"
)

// nodeInfo is what a node says of itself.
type nodeInfo struct {
	disk.Member
	Cluster  string
	Founders []disk.Member
	Peers    []string // as it was started

	Wall     int64
	Time     int64 // of its last applied batch
	Term     uint64
	Applied  uint64
	Leading  bool
	Members  []string // ids, from the leader
	Troubled bool     // its disk is
	Leaving  bool     // it is shutting down
}

func (n *Node) info() *nodeInfo {
	identity := n.identity.Load()
	info := &nodeInfo{
		Member: n.self(), Cluster: identity.Cluster, Founders: identity.Founders, Peers: n.config.Peers,
		Wall: n.source.Wall(), Time: n.machine.Time(), Leaving: n.leaving.Load(),
	}
	if c := n.consensus.Load(); c != nil {
		info.Term, info.Applied, info.Leading, info.Troubled = c.raft.CurrentTerm(), c.raft.AppliedIndex(), c.leads(), c.log.Trouble() != nil
		for _, server := range c.members() {
			if info.Leading {
				info.Members = append(info.Members, string(server.ID))
			}
		}
	}
	return info
}

// neighbours is the latest word from every other node, by address.
type neighbours struct {
	mu        sync.Mutex
	byAddress map[string]*neighbour
}

type neighbour struct {
	stop    context.CancelFunc
	info    nodeInfo
	heardAt int64 // uptime
	err     error // of the last poll
}

func (b *neighbour) fresh(uptime int64) bool {
	return b.err == nil && b.info.ID != "" && uptime-b.heardAt < freshFor.Microseconds()
}

// watchNeighbours keeps one poller for each member and each node that the operator named.
func (n *Node) watchNeighbours(c *consensus) {
	wanted := n.config.seeds()
	for _, server := range c.members() {
		if string(server.ID) != n.self().ID {
			wanted = append(wanted, string(server.Address))
		}
	}
	all := &n.neighbours
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byAddress == nil {
		all.byAddress = map[string]*neighbour{}
	}
	for address, b := range all.byAddress {
		if !slices.Contains(wanted, address) {
			b.stop()
			delete(all.byAddress, address)
		}
	}
	for _, address := range wanted {
		if all.byAddress[address] == nil {
			ctx, stop := context.WithCancel(n.ctx)
			all.byAddress[address] = &neighbour{stop: stop}
			go n.poll(ctx, address, all.byAddress[address])
		}
	}
}

func (n *Node) poll(ctx context.Context, address string, b *neighbour) {
	var conn net.Conn
	for pause := time.Duration(0); sleep(ctx, pause, nil); {
		var answer response
		var err error
		attempt, cancel := context.WithTimeout(ctx, pollTimeout)
		if conn == nil {
			conn, err = n.credentials.Connect(attempt, address, peer.Hello{Purpose: peer.Control})
		}
		if err == nil {
			answer, err = exchange(attempt, conn, request{Ask: askInfo})
		}
		cancel()
		if pause = pollInterval; err != nil {
			pause = redialInterval
		}
		if err != nil && conn != nil {
			_ = conn.Close()
			conn = nil
		}
		n.hear(address, b, answer.Info, err)
	}
	if conn != nil {
		_ = conn.Close()
	}
}

func (n *Node) hear(address string, b *neighbour, info nodeInfo, err error) {
	n.neighbours.mu.Lock()
	failed, known := b.err, b.info.ID != ""
	if b.err = err; err == nil {
		b.info, b.heardAt = info, n.source.Uptime()
	}
	n.neighbours.mu.Unlock()
	if err == nil && info.Leading && info.Time > 0 && info.Cluster == n.identity.Load().Cluster {
		n.forwarder.time.Store(info.Time)
	}
	switch {
	case n.ctx.Err() != nil || n.leaving.Load():
	case err != nil && (failed == nil && known || refused(err) && !refused(failed)):
		n.logger.Warn("cannot reach a node", "node", address, "error", err)
	case err == nil && failed != nil && known:
		n.logger.Info("a node is back", "node", address)
	}
}

// heard lists the nodes that are answering.
func (n *Node) heard() (infos []nodeInfo) {
	uptime := n.source.Uptime()
	n.neighbours.mu.Lock()
	defer n.neighbours.mu.Unlock()
	for _, b := range n.neighbours.byAddress {
		if b.fresh(uptime) {
			infos = append(infos, b.info)
		}
	}
	return infos
}

func (n *Node) lastWord(address string) (b neighbour) {
	n.neighbours.mu.Lock()
	defer n.neighbours.mu.Unlock()
	if known := n.neighbours.byAddress[address]; known != nil {
		b = *known
	}
	return b
}

// heardFrom returns a member's last word, and whether it is still answering.
func (n *Node) heardFrom(server raft.Server) (nodeInfo, bool) {
	if b := n.lastWord(string(server.Address)); b.info.ID == string(server.ID) {
		return b.info, b.fresh(n.source.Uptime())
	}
	return nodeInfo{}, false
}

// walls reads the voters' wall clocks. Another node's is a little behind, by the time that its
// answer took, so cluster time errs towards refilling late.
func (n *Node) walls(c *consensus) replica.Walls {
	voters, own := c.voters(), n.source.Wall()
	walls := replica.Walls{Voters: len(voters), Uptime: n.source.Uptime()}
	for _, server := range voters {
		b := n.lastWord(string(server.Address))
		if age := walls.Uptime - b.heardAt; string(server.ID) == n.self().ID {
			walls.Times = append(walls.Times, own)
		} else if b.info.ID == string(server.ID) && age < 2*freshFor.Microseconds() {
			walls.Times = append(walls.Times, b.info.Wall+age)
		}
	}
	return walls
}

// knowsTime reports whether enough clocks are known to start an epoch. A charge made before the
// clock had jumped to the present would refill at the jump. Just after a start, when that jump can
// be long, it waits for them all, in case one of a bare majority is wrong.
func (n *Node) knowsTime(c *consensus) bool {
	walls := n.walls(c)
	settled := n.replayedUntil.Load() != math.MaxUint64 || walls.Uptime-c.startedAt > freshFor.Microseconds()
	return len(walls.Times) == walls.Voters || settled && len(walls.Times) > walls.Voters/2
}

// probe asks each address now, and yields the answers as they come.
func (n *Node) probe(addresses []string, ask ask) iter.Seq2[string, probed] {
	type result struct {
		address string
		probed
	}
	return func(yield func(string, probed) bool) {
		ctx, cancel := context.WithTimeout(n.ctx, pollTimeout)
		defer cancel()
		results := make(chan result, len(addresses))
		for _, address := range addresses {
			go func() {
				answer, err := call(ctx, &n.credentials, address, request{Ask: ask})
				results <- result{address, probed{answer, err}}
			}()
		}
		for range addresses {
			if r := <-results; !yield(r.address, r.probed) {
				return
			}
		}
	}
}

type probed struct {
	response
	err error
}

// probeMembers yields those of the servers that answer now, under their own ids, with a working disk.
func (n *Node) probeMembers(servers []raft.Server) iter.Seq2[raft.Server, nodeInfo] {
	addresses := make([]string, len(servers))
	for i, server := range servers {
		addresses[i] = string(server.Address)
	}
	return func(yield func(raft.Server, nodeInfo) bool) {
		for address, answer := range n.probe(addresses, askInfo) {
			server := servers[slices.Index(addresses, address)]
			if answer.err == nil && answer.Info.ID == string(server.ID) && !answer.Info.Troubled && !yield(server, answer.Info) {
				return
			}
		}
	}
}

// Reports returns what Config.Report gives on each other member that answers, by address.
func (n *Node) Reports() map[string][]byte {
	var addresses []string
	for _, member := range n.Status().Members {
		if member.Reachable && !member.Self {
			addresses = append(addresses, member.Address)
		}
	}
	reports := map[string][]byte{}
	for address, answer := range n.probe(addresses, askReport) {
		if answer.err == nil {
			reports[address] = answer.Report
		}
	}
	return reports
}
