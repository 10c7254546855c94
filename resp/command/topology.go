package command

import (
	"net"
	"slices"
	"strconv"
	"time"
)

const (
	// leaderWait is how long discovery waits out an election, before it sends the client elsewhere.
	leaderWait = time.Second
	leaderPoll = 20 * time.Millisecond
)

// endpoint is a member with its address in the parts that discovery replies want.
type endpoint struct {
	Member
	host string
	port int64
}

func newEndpoint(member Member) endpoint {
	host, portText, _ := net.SplitHostPort(member.Address)
	port, _ := strconv.ParseInt(portText, 10, 64)
	return endpoint{member, host, port}
}

func (e endpoint) portText() string { return strconv.FormatInt(e.port, 10) }

// topology is the cluster as Redis clients see it: a master and its replicas.
type topology struct {
	Status
	self, leader endpoint
	hasLeader    bool
	nodes        []endpoint // the leader first
}

func (s *Session) topology() topology {
	t := topology{Status: s.frontend.Engine.Status()}
	for _, member := range t.Members {
		node := newEndpoint(member)
		if member.Self {
			if node.host == "" || net.ParseIP(node.host).IsUnspecified() {
				// A node that listens on every address names the one that this client used.
				node.host, _, _ = net.SplitHostPort(s.conn.LocalAddr().String())
			}
			t.self = node
		}
		if member.Leader {
			t.leader, t.hasLeader = node, true
			t.nodes = append([]endpoint{node}, t.nodes...)
		} else {
			t.nodes = append(t.nodes, node)
		}
	}
	return t
}

// settledTopology waits a little for a leader that answers. A client sent to one that has just died
// may back off for seconds.
func (s *Session) settledTopology() topology {
	t := s.topology()
	for deadline := time.Now().Add(leaderWait); !t.leader.Reachable && time.Now().Before(deadline); t = s.topology() {
		time.Sleep(leaderPoll)
	}
	return t
}

// clustered reports whether Cluster-mode clients have anything to discover.
func (t *topology) clustered() bool { return len(t.Members) > 1 }

func (t *topology) followers() []endpoint {
	if t.hasLeader {
		return t.nodes[1:]
	}
	return t.nodes
}

// replicas are the followers that answer.
func (t *topology) replicas() []endpoint {
	return slices.DeleteFunc(slices.Clone(t.followers()), func(node endpoint) bool { return !node.Reachable })
}

func (t *topology) voters() (count int) {
	for _, member := range t.Members {
		if member.Voter {
			count++
		}
	}
	return count
}

func (t *topology) majority() int { return t.voters()/2 + 1 }
