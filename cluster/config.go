package cluster

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"slices"
	"time"

	"sluice/resp/command"
)

// Config sets up a Node.
type Config struct {
	command.Settings
	DataDir string
	// Address is where other nodes and clients reach this one.
	Address string
	// Peers lists the cluster's nodes, this one among them. Join instead names any one member.
	Peers []string
	Join  string

	Secret string
	TLS    *tls.Config

	ElectionTimeout time.Duration
	// SnapshotAfter is how many bytes of log lead to a snapshot, unless the last one was larger.
	SnapshotAfter int64

	Hub      *command.Hub
	Observer command.Observer
	Logger   *slog.Logger
	// Report, if set, gives what this node tells the others' Reports.
	Report func() []byte

	// These let tests inject faults.
	Dial        func(ctx context.Context, address string) (net.Conn, error)
	Skew        func() time.Duration
	BeforeWrite func() error
}

// seeds lists the other nodes that the operator named.
func (c *Config) seeds() []string {
	if c.Join != "" {
		return []string{c.Join}
	}
	return slices.DeleteFunc(slices.Clone(c.Peers), func(address string) bool { return address == c.Address })
}

// callTimeout bounds a call's wait for a leader and a commit. It allows for one slow script.
func (c *Config) callTimeout() time.Duration {
	return callPatience + max(c.ScriptTimeout, command.DefaultScriptTimeout) + max(0, 4*(c.ElectionTimeout-DefaultElectionTimeout))
}
