package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"sluice/cluster/disk"
	"sluice/resp/command"
)

// consensus is Raft with what it runs on.
type consensus struct {
	raft      *raft.Raft
	log       *disk.Log
	transport *transport
	fsm       *fsm

	startedAt     int64 // uptime
	troubled      bool  // as last logged
	snapshotMu    sync.Mutex
	retrySnapshot time.Time
}

// startConsensus makes the first changes to the data directory.
func (n *Node) startConsensus(contents *disk.Contents) (c *consensus, err error) {
	log, err := n.directory.OpenLog(n.config.BeforeWrite)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, log.Close())
		}
	}()
	if contents.Identity.Node == "" {
		if err := n.saveIdentity(disk.Identity{Node: command.NewID()}); err != nil {
			return nil, err
		}
	}
	if contents.Identity.Cluster == "" {
		if err := n.findCluster(); err != nil {
			return nil, err
		}
	}

	logger, identity := raftLogger(n.ctx, n.logger), n.identity.Load()
	snapshots, err := n.directory.Snapshots(logger)
	if err != nil {
		return nil, err
	}
	config := raft.DefaultConfig()
	config.LocalID, config.Logger = raft.ServerID(identity.Node), logger
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = n.config.ElectionTimeout, n.config.ElectionTimeout, n.config.ElectionTimeout
	config.MaxAppendEntries, config.BatchApplyCh, config.ShutdownOnRemove = maxAppendEntries, true, false
	config.SnapshotThreshold, config.TrailingLogs = math.MaxUint64, minTrailingEntries // see compact
	config.NoSnapshotRestoreOnStart = true                                             // Inspect has restored it

	c = &consensus{log: log, transport: newTransport(n, log, logger), fsm: &fsm{machine: n.machine, log: log, fail: n.stop, ctx: n.ctx}}
	c.startedAt = n.source.Uptime()
	c.fsm.snapshotBytes.Store(contents.SnapshotBytes)
	if contents.LastIndex == 0 && slices.ContainsFunc(identity.Founders, func(m disk.Member) bool { return m.ID == identity.Node }) {
		// Raft's own bootstrap refuses to finish after a crash between its two writes.
		first := raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(asVoters(identity.Founders...))}
		if err := errors.Join(log.SetTerm(max(1, contents.Term)), log.StoreLog(&first)); err != nil {
			return nil, err
		}
	}
	cache, err := raft.NewLogCache(cachedEntries, log)
	if err == nil {
		c.raft, err = raft.NewRaft(config, c.fsm, cache, log, snapshots, c.transport)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start Raft: %w", err), c.transport.Close())
	}
	c.raft.RegisterObserver(raft.NewObserver(nil, false, n.observe))
	return c, nil
}

// observe runs on Raft's main thread, so it must not block.
func (n *Node) observe(observation *raft.Observation) bool {
	if leader, ok := observation.Data.(raft.LeaderObservation); ok {
		if leader.LeaderID != "" {
			n.leaderChanges.Add(1)
			n.logger.Info("the cluster has a leader", "leader", string(leader.LeaderAddr))
		}
		n.leaderChanged.Fire()
	}
	return false
}

func (n *Node) saveIdentity(identity disk.Identity) error {
	if err := n.directory.SaveIdentity(identity); err != nil {
		return fmt.Errorf("cannot write to the data directory: %w", err)
	}
	n.identity.Store(&identity)
	return nil
}

func asVoters(members ...disk.Member) (configuration raft.Configuration) {
	for _, m := range members {
		configuration.Servers = append(configuration.Servers, raft.Server{ID: raft.ServerID(m.ID), Address: raft.ServerAddress(m.Address)})
	}
	return configuration
}

// members lists the latest configuration by address.
func (c *consensus) members() []raft.Server {
	return slices.SortedFunc(slices.Values(c.raft.GetConfiguration().Configuration().Servers),
		func(a, b raft.Server) int { return cmp.Compare(a.Address, b.Address) })
}

func (c *consensus) voters() []raft.Server {
	return slices.DeleteFunc(c.members(), func(s raft.Server) bool { return s.Suffrage != raft.Voter })
}

func (c *consensus) member(id string) (raft.Server, bool) {
	return c.find(func(s raft.Server) bool { return string(s.ID) == id })
}

func (c *consensus) find(matches func(raft.Server) bool) (raft.Server, bool) {
	for _, server := range c.members() {
		if matches(server) {
			return server, true
		}
	}
	return raft.Server{}, false
}

// leads reports whether this node is Raft's leader, and fit to be.
func (c *consensus) leads() bool { return c.raft.State() == raft.Leader && c.log.Trouble() == nil }

func (c *consensus) close() error {
	err := c.transport.Close() // first, or Raft would wait out its calls to nodes that are down
	return errors.Join(err, c.raft.Shutdown().Error(), c.log.Close())
}
