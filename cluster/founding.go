package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sluice/cluster/disk"
)

var errSolitary = errors.New("the node there was started alone and takes no others; restart it with --peers")

// solitary nodes take no joiner: after a wipe, one would found a second cluster beside its own.
func (n *Node) solitary(c *consensus) bool {
	return len(n.config.seeds()) == 0 && len(c.members()) <= 1
}

// checkAddresses refuses a directory that belongs to a node elsewhere. A lone node may move.
func (n *Node) checkAddresses(contents *disk.Contents) error {
	if len(contents.Members.Servers) <= 1 {
		return nil
	}
	var known []string
	for _, founder := range contents.Identity.Founders {
		known = append(known, founder.Address)
	}
	for _, server := range contents.Members.Servers {
		if string(server.ID) == contents.Identity.Node && string(server.Address) != n.config.Address {
			return fmt.Errorf("data directory %s belongs to the node at %s, not %s: it is from another cluster or another node",
				n.directory.Path(), server.Address, n.config.Address)
		}
		known = append(known, string(server.Address))
	}
	if seeds := n.config.seeds(); n.config.Join == "" && len(seeds) > 0 &&
		!slices.ContainsFunc(seeds, func(address string) bool { return slices.Contains(known, address) }) {
		slices.Sort(known)
		return fmt.Errorf("data directory %s is from another cluster, of %s", n.directory.Path(), strings.Join(slices.Compact(known), ","))
	}
	return nil
}

// checkCluster asks the named nodes, before anything is written, whether they are of this cluster.
func (n *Node) checkCluster(contents *disk.Contents) error {
	if contents.Identity.Cluster == "" {
		return nil
	}
	var heard []nodeInfo
	for _, answer := range n.probe(n.config.seeds(), askInfo) {
		if answer.Info.Cluster == contents.Identity.Cluster {
			return nil
		}
		heard = append(heard, answer.Info)
	}
	return n.checkStrangers(heard, len(contents.Members.Servers) <= 1)
}

// checkStrangers fails if most of the named nodes are of another cluster. For a node that could
// lead by itself, one is enough.
func (n *Node) checkStrangers(heard []nodeInfo, alone bool) error {
	var strangers []string
	for _, info := range heard {
		if info.Cluster != "" && info.Cluster != n.identity.Load().Cluster {
			strangers = append(strangers, info.Address)
		}
	}
	if len(strangers) == 0 || !alone && len(strangers) <= len(n.config.Peers)/2 {
		return nil
	}
	slices.Sort(strangers)
	return fmt.Errorf("data directory %s is from another cluster than %s", n.directory.Path(), strings.Join(strangers, ","))
}

// findCluster founds a cluster or joins one, and waits for as long as that takes.
func (n *Node) findCluster() error {
	for {
		identity, err := n.tryCluster()
		if err == nil {
			return n.saveIdentity(identity)
		}
		if n.config.Join != "" && refused(err) {
			return fmt.Errorf("cannot join: %w", err)
		}
		n.setWaiting(err.Error())
		if !sleep(n.ctx, redialInterval, nil) {
			return n.Err()
		}
	}
}

func (n *Node) tryCluster() (disk.Identity, error) {
	self := n.self()
	founders := []disk.Member{self}
	var obstacles []error
	for address, answer := range n.probe(n.config.seeds(), askInfo) {
		info := &answer.Info
		switch {
		case answer.err != nil:
			obstacles = append(obstacles, answer.err)
		case slices.Contains(info.Founders, self):
			return disk.Identity{Node: self.ID, Cluster: info.Cluster, Founders: info.Founders}, nil
		case info.Cluster != "":
			identity, err := n.join(address)
			if err == nil {
				return identity, nil
			}
			obstacles = append(obstacles, err)
		case info.ID == "" || n.config.Join != "":
			obstacles = append(obstacles, fmt.Errorf("%s is not ready", address))
		case info.Address != address || !slices.Equal(info.Peers, n.config.Peers):
			obstacles = append(obstacles, fmt.Errorf("%s calls itself %s and has --peers %q; give every node the same --peers",
				address, info.Address, strings.Join(info.Peers, ",")))
		default:
			founders = append(founders, info.Member)
		}
	}
	if len(obstacles) > 0 { // only when every peer says that it is new can there be no cluster already
		return disk.Identity{}, slices.MinFunc(obstacles, func(a, b error) int { return cmp.Compare(a.Error(), b.Error()) })
	}
	return found(self.ID, founders...), nil
}

func found(node string, founders ...disk.Member) disk.Identity {
	slices.SortFunc(founders, func(a, b disk.Member) int { return cmp.Compare(a.ID, b.ID) })
	hash := sha256.New()
	for _, founder := range founders {
		hash.Write([]byte(founder.ID))
	}
	return disk.Identity{Node: node, Cluster: hex.EncodeToString(hash.Sum(nil)[:20]), Founders: founders}
}

func (n *Node) join(address string) (disk.Identity, error) {
	leader, err := n.askAdmission(address, false)
	return disk.Identity{Node: n.self().ID, Cluster: leader.Cluster, Founders: leader.Founders}, err
}

func (n *Node) askAdmission(address string, caughtUp bool) (leader nodeInfo, err error) {
	ctx, cancel := context.WithTimeout(n.ctx, raftTimeout)
	defer cancel()
	conn, answer, err := askLeader(ctx, &n.credentials, address, request{Ask: askAdmit, Member: n.self(), CaughtUp: caughtUp})
	if err == nil {
		_ = conn.Close()
	}
	return answer.Info, err
}
