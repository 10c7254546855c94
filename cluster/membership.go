package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"sluice/cluster/disk"
)

// ErrRemoved stops a node that is no longer a member.
var ErrRemoved = errors.New("this node was removed from its cluster; to add it again, start it with an empty data directory")

// keepMembership sees this node through to a vote, and stops it if it does not belong.
func (n *Node) keepMembership(c *consensus) {
	leftOutSince := time.Now()
	for sleep(n.ctx, tickInterval, nil) {
		identity, heard := *n.identity.Load(), n.heard()
		self, _ := c.member(identity.Node)
		leader, hasLeader := n.leader(c)
		voter := self.ID != "" && self.Suffrage == raft.Voter
		switch {
		case voter && !identity.Voted:
			identity.Voted = true
			_ = n.saveIdentity(identity) // tried again next time; the log reports a disk in trouble
		case voter && c.leads() && string(self.Address) != n.config.Address: // a lone node has moved
			_ = n.await(c.raft.AddVoter(self.ID, raft.ServerAddress(n.config.Address), 0, changeTimeout))
		case !voter && hasLeader && (!identity.Voted || self.ID != ""):
			n.earnVote(c, leader.Address)
		}

		leftOut := identity.Voted && slices.ContainsFunc(heard, func(info nodeInfo) bool {
			return info.Cluster == identity.Cluster && info.Leading && info.Term >= c.raft.CurrentTerm() && !slices.Contains(info.Members, identity.Node)
		})
		if !leftOut {
			leftOutSince = time.Now()
		} else if time.Since(leftOutSince) > removalNotice {
			n.stop(ErrRemoved)
		}
		if !hasLeader {
			if err := n.checkStrangers(heard, false); err != nil && n.config.Join == "" && len(n.config.Peers) > 0 {
				n.stop(err)
			}
		}
	}
}

// earnVote asks for a vote if this node can reach the leader's position promptly.
func (n *Node) earnVote(c *consensus, address string) {
	leader, err := n.askAdmission(address, false)
	for asked := time.Now(); err == nil && c.raft.AppliedIndex() < leader.Applied; {
		if time.Since(asked) > caughtUpWithin || !sleep(n.ctx, retryInterval, nil) {
			return
		}
	}
	if err == nil {
		_, err = n.askAdmission(address, true)
	}
	if err != nil && n.ctx.Err() == nil {
		n.logger.Warn("this node cannot vote yet", "error", err)
		sleep(n.ctx, time.Second, nil)
	}
}

// admit takes a joiner one step further: in place of any old self, as a non-voter, to a vote.
func (n *Node) admit(c *consensus, joiner disk.Member, caughtUp bool) error {
	n.changeMu.Lock()
	defer n.changeMu.Unlock()
	if n.solitary(c) {
		return errSolitary
	}
	if self, _ := c.member(n.self().ID); string(self.Address) != n.config.Address {
		return errAgain // a lone node that has moved must record that first
	}
	if server, member := c.member(joiner.ID); member {
		if server.Suffrage == raft.Voter || !caughtUp {
			return nil
		}
		if err := n.checkMajority(append(c.voters(), server)); err != nil {
			return err
		}
		return n.alter("a node has a vote", server, c.raft.AddVoter(server.ID, server.Address, 0, changeTimeout))
	}

	server := asVoters(joiner).Servers[0]
	if n.checkMajority([]raft.Server{server}) != nil {
		return fmt.Errorf("the leader does not find this node at %s; see --advertise", joiner.Address)
	}
	if old, taken := c.memberAt(joiner.Address); taken {
		if err := n.drop(c, old); err != nil {
			return err
		}
	}
	if len(c.members()) >= MaxMembers {
		return fmt.Errorf("the cluster has its limit of %d nodes", MaxMembers)
	}
	return n.alter("a node has joined", server, c.raft.AddNonvoter(server.ID, server.Address, 0, changeTimeout))
}

// remove takes the node at an address out of the cluster. The leader first hands over.
func (n *Node) remove(c *consensus, address string) error {
	server, member := c.memberAt(address)
	if !member {
		return fmt.Errorf("%s is not a member; %s", address, listMembers(c))
	}
	if string(server.ID) != n.self().ID {
		n.changeMu.Lock()
		defer n.changeMu.Unlock()
		return n.drop(c, server)
	}
	if err := n.checkMajority(without(c.voters(), server)); err != nil {
		return err
	}
	if err := n.transfer(c, ""); err != nil {
		return err
	}
	return errAgain
}

func (n *Node) drop(c *consensus, server raft.Server) error {
	if err := n.checkMajority(without(c.voters(), server)); err != nil {
		return err
	}
	return n.alter("a node was removed", server, c.raft.RemoveServer(server.ID, 0, changeTimeout))
}

func (n *Node) alter(outcome string, server raft.Server, change raft.Future) error {
	err := n.await(change)
	if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipTransferInProgress) {
		return errAgain
	} else if err != nil {
		return fmt.Errorf("the change may or may not have been made: %w", err)
	}
	n.logger.Info(outcome, "node", string(server.Address))
	return nil
}

// checkMajority refuses a set of voters of whom no majority answers now.
func (n *Node) checkMajority(voters []raft.Server) error {
	self := raft.Server{ID: raft.ServerID(n.self().ID)}
	others := without(voters, self)
	up := len(voters) - len(others)
	if up > len(voters)/2 {
		return nil
	}
	for range n.probeMembers(others) {
		if up++; up > len(voters)/2 {
			return nil
		}
	}
	return fmt.Errorf("the change would lose the majority: %d of the %d voters that it leaves are up", up, len(voters))
}

func without(servers []raft.Server, one raft.Server) []raft.Server {
	return slices.DeleteFunc(slices.Clone(servers), func(s raft.Server) bool { return s.ID == one.ID })
}

func (c *consensus) memberAt(address string) (raft.Server, bool) {
	return c.find(func(s raft.Server) bool { return string(s.Address) == address })
}

func listMembers(c *consensus) string {
	var addresses []string
	for _, server := range c.members() {
		addresses = append(addresses, string(server.Address))
	}
	return "the members are " + strings.Join(addresses, ",")
}
