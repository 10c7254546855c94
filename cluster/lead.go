package cluster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/hashicorp/raft"

	"sluice/cluster/disk"
	"sluice/cluster/replica"
)

// lead opens an epoch whenever Raft makes this node the leader, and again if one fails.
func (n *Node) lead(c *consensus) {
	for {
		changed, pause := n.leaderChanged.Next(), pollInterval
		if c.leads() {
			n.leadEpoch(c)
			pause = retryInterval
		}
		if !sleep(n.ctx, pause, changed) {
			n.resign()
			return
		}
	}
}

func (n *Node) leadEpoch(c *consensus) {
	if n.handingOver.Load() > 0 || !n.knowsTime(c) {
		return
	}
	term := c.raft.CurrentTerm()
	opened, ok := n.replicate(c, replica.OpeningEntry())
	if !ok {
		return
	}
	n.replayedUntil.CompareAndSwap(math.MaxUint64, c.raft.AppliedIndex())
	epoch, ok := n.machine.Lead(opened.Opened, n.walls(c))
	if !ok {
		return
	}
	defer n.machine.Resign(epoch.Number)
	for {
		changed := n.leaderChanged.Next()
		if c.raft.State() != raft.Leader || c.raft.CurrentTerm() != term {
			return
		}
		select {
		case <-epoch.Work:
		case <-changed:
			continue
		case <-epoch.Ended:
			return
		case <-n.ctx.Done():
			return
		}
		n.machine.Gather(epoch.Number)
		if batch := n.machine.Seal(epoch.Number); batch != nil {
			c.log.WriteBehind(batch)
			if applied, ok := n.replicate(c, batch); !ok || applied.Skipped {
				return
			}
		}
	}
}

// replicate appends an entry and waits until it is applied. A failed entry may commit all the same.
func (n *Node) replicate(c *consensus, entry []byte) (applied replica.Applied, ok bool) {
	future := c.raft.Apply(entry, raftTimeout)
	if err := future.Error(); err != nil {
		n.logger.Debug("an entry failed", "error", err)
		return applied, false
	}
	applied, ok = future.Response().(replica.Applied)
	return applied, ok
}

func (n *Node) resign() {
	if epoch, leading, _ := n.machine.Leading(); leading {
		n.machine.Resign(epoch.Number)
	}
}

// leader returns the node to send units to. Where Raft does not know, as on a node whose disk has
// failed, the other nodes' word will do.
func (n *Node) leader(c *consensus) (leader disk.Member, known bool) {
	if address, id := c.raft.LeaderWithID(); id != "" && c.log.Trouble() == nil {
		return disk.Member{ID: string(id), Address: string(address)}, true
	}
	var term uint64
	for _, heard := range n.heard() {
		if heard.Leading && heard.Cluster == n.identity.Load().Cluster && heard.Term > term {
			leader, term = heard.Member, heard.Term
		}
	}
	return leader, term > 0 && term >= c.raft.CurrentTerm()
}

// HandOver passes the lead to another node, if this one has it and another can take it.
func (n *Node) HandOver() {
	n.leaving.Store(true)
	c := n.consensus.Load()
	if c == nil || !c.leads() || len(c.voters()) == 1 {
		return
	}
	if err := n.transfer(c, ""); err != nil {
		n.logger.Info("no node took over the lead", "reason", err) // as when all stop together
	}
}

// transfer moves the lead to the voter at an address, or else to the first that answers.
func (n *Node) transfer(c *consensus, address string) error {
	if address == n.config.Address {
		return nil
	}
	n.changeMu.Lock()
	defer n.changeMu.Unlock()
	candidates := slices.DeleteFunc(c.voters(), func(s raft.Server) bool {
		return string(s.ID) == n.self().ID || address != "" && string(s.Address) != address
	})
	if len(candidates) == 0 && address != "" {
		return fmt.Errorf("%s is not a voter; %s", address, listMembers(c))
	} else if len(candidates) == 0 {
		return errors.New("the cluster has no other voter")
	}
	successor, found := n.successor(c, candidates)
	if !found {
		return errors.New("the lead can only go to a voter that is up and has caught up")
	}

	// Draining first leaves no unit whose fate this node would have to learn from its successor.
	n.handingOver.Add(1)
	defer n.handingOver.Add(-1)
	ctx, cancel := context.WithTimeout(n.ctx, drainTimeout)
	defer cancel()
	resume, _ := n.machine.Drain(ctx.Done())
	defer resume()
	n.resign()
	return n.await(c.raft.LeadershipTransferToServer(successor.ID, successor.Address))
}

// successor returns the first candidate to say that it is well and not far behind.
func (n *Node) successor(c *consensus, candidates []raft.Server) (raft.Server, bool) {
	const maxLagEntries = 8 * maxAppendEntries
	applied := c.raft.AppliedIndex()
	for server, heard := range n.probeMembers(candidates) {
		if !heard.Leaving && heard.Applied+maxLagEntries >= applied {
			return server, true
		}
	}
	return raft.Server{}, false
}

func (n *Node) await(future raft.Future) error {
	ctx, cancel := context.WithTimeoutCause(n.ctx, changeTimeout, errors.New("the change was not confirmed in time, and may yet happen"))
	defer cancel()
	return within(ctx, future.Error)
}
