package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"sluice/cluster"
)

type clusterFlags struct {
	DataDir         string        `group:"Cluster" placeholder:"DIR" help:"Where a durable node keeps its state (default: ./${data_dir})."`
	Peers           []nodeAddress `group:"Cluster" placeholder:"ADDR" help:"Every node's address, this one's too; the same on each node, at every start."`
	Join            nodeAddress   `group:"Cluster" placeholder:"ADDR" help:"Any node of the cluster that this one is to join."`
	ElectionTimeout time.Duration `group:"Cluster" default:"${election_timeout}" help:"Silence after which a leader is replaced. Keep it ten times the round trip between nodes."`
	SnapshotAfter   byteSize      `group:"Cluster" default:"${snapshot_after}" help:"Growth of the log after which it is compacted."`
	MasterName      string        `group:"Cluster" default:"sluice" help:"Name by which Sentinel clients ask for the leader."`
}

// peers is the list as nodes compare it.
func (f *clusterFlags) peers() (addresses []string) {
	for _, address := range f.Peers {
		if address != "" {
			addresses = append(addresses, string(address))
		}
	}
	slices.Sort(addresses)
	return addresses
}

func (f *clusterFlags) clustered() bool { return len(f.peers()) > 0 || f.Join != "" }

func (f *clusterFlags) check() error {
	peers := f.peers()
	switch {
	case len(peers) > 0 && f.Join != "":
		return errors.New("give --peers or --join, not both")
	case len(peers) > cluster.MaxMembers:
		return fmt.Errorf("--peers names %d nodes, and the limit is %d", len(peers), cluster.MaxMembers)
	case len(slices.Compact(f.peers())) < len(peers):
		return fmt.Errorf("--peers names a node twice: %s", strings.Join(peers, ","))
	case f.ElectionTimeout < 20*time.Millisecond || f.ElectionTimeout > time.Minute:
		return errors.New("--election-timeout must be from 20ms to 1m")
	case f.SnapshotAfter < 1:
		return errors.New("--snapshot-after must be above 0")
	}
	return nil
}

// ownAddress is --advertise, or the name that --peers has for the listener, or the listener's own.
func (s *serveCommand) ownAddress(bound *net.TCPAddr) (string, error) {
	peers, own := s.Cluster.peers(), cmp.Or(string(s.Advertise), bound.String())
	switch {
	case s.Advertise == "" && s.Cluster.clustered() && bound.IP.IsUnspecified():
		return "", fmt.Errorf("--listen %s does not say how other nodes reach this one: give --advertise", s.Listen)
	case own == string(s.Cluster.Join):
		return "", errors.New("--join names this node itself; give the address of a node of the cluster")
	case len(peers) == 0 || slices.Contains(peers, own):
		return own, nil
	case s.Advertise == "" && slices.Contains(peers, string(s.Listen)):
		return string(s.Listen), nil
	}
	for _, peer := range peers {
		if resolved, err := net.ResolveTCPAddr("tcp", peer); s.Advertise == "" && err == nil && resolved.String() == own {
			return peer, nil
		}
	}
	return "", fmt.Errorf("--peers must include this node's own address, %s; see --listen and --advertise", own)
}

func (f *clusterFlags) start(site *site) (engine, error) {
	credentials := site.security.credentials()
	config := cluster.Config{
		Settings: site.Settings, DataDir: cmp.Or(f.DataDir, defaultDataDir),
		Address: site.address, Peers: f.peers(), Join: string(f.Join), Secret: credentials.Secret, TLS: credentials.TLS,
		ElectionTimeout: f.ElectionTimeout, SnapshotAfter: int64(f.SnapshotAfter),
		Hub: site.hub, Observer: site.observer, Logger: site.logger, Report: site.report,
	}
	injectFaults(&config)
	node, err := cluster.Open(config)
	if err != nil {
		return engine{}, err
	}
	return engine{Engine: node, stop: node.Close, peer: node.ServePeer, handOver: node.HandOver, failed: node.Failed(), failure: node.Err}, nil
}
