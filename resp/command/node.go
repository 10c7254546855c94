package command

import (
	"crypto/rand"
	"encoding/hex"
	"time"

	"sluice/store"
)

// Mode is where a node keeps state.
type Mode string

// The modes of sluice serve.
const (
	ModeMemory Mode = "memory"
	ModeRaft   Mode = "raft"
	ModeProxy  Mode = "proxy"
)

// Status is a node's view of itself and its cluster.
type Status struct {
	Mode Mode
	// Problem says why the node cannot serve now, and is empty when it can.
	Problem string
	// Members lists the cluster by address, this node included. Outside a cluster it is this node
	// alone, as the leader.
	Members []Member

	Term          uint64
	LeaderChanges uint64

	Databases []Database // those with keys
	DataBytes int64
	MaxMemory int64
}

// Member is a node of the cluster.
type Member struct {
	ID        string // 40 hex digits
	Address   string // host:port, for clients and peers
	Self      bool
	Leader    bool
	Voter     bool
	Reachable bool
	Applied   uint64 // the last log entry that it was known to have applied
}

// NewID makes a random member id.
func NewID() string {
	var id [20]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}

// Alone returns the only member of a node that has no cluster.
func Alone(address string) Member {
	return Member{ID: NewID(), Address: address, Self: true, Leader: true, Voter: true, Reachable: true}
}

// Database is the size of one numbered database.
type Database struct {
	Number, Keys, Expiring int
}

// Self returns this node.
func (s *Status) Self() Member {
	for _, member := range s.Members {
		if member.Self {
			return member
		}
	}
	return Member{}
}

// Leader returns the leader, if one is known.
func (s *Status) Leader() (Member, bool) {
	for _, member := range s.Members {
		if member.Leader {
			return member, true
		}
	}
	return Member{}, false
}

// Observer counts what a node does. Its methods are called from many goroutines, on hot paths, and
// keep nothing of their arguments.
type Observer interface {
	// Decided gets each unit's final tally, on the node that ran it.
	Decided(tally *Tally)
	// Served is told how long a unit took, on the client's node. Only some units are timed.
	Served(took time.Duration)
	// Committed is told of each batch that this node led.
	Committed(units, bytes int, took time.Duration)
}

// Unobserved is the Observer that counts nothing.
type Unobserved struct{}

// Decided does nothing.
func (Unobserved) Decided(*Tally) {}

// Served does nothing.
func (Unobserved) Served(time.Duration) {}

// Committed does nothing.
func (Unobserved) Committed(int, int, time.Duration) {}

// Describe fills in the size of a store.
func (s *Status) Describe(state *store.Store) {
	s.DataBytes = state.Bytes()
	for db := range store.Databases {
		if keys, expiring := state.Stored(store.Space(db)); keys > 0 {
			s.Databases = append(s.Databases, Database{Number: db, Keys: keys, Expiring: expiring})
		}
	}
}
