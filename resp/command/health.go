package command

import (
	"cmp"
	"slices"
)

// Role is a member's part in its cluster, as operators are shown it.
type Role string

// The roles.
const (
	RoleLeader   Role = "leader"
	RoleFollower Role = "follower"
	RoleJoining  Role = "joining" // has no vote yet
	RoleDown     Role = "down"
)

// Role returns the member's role.
func (m Member) Role() Role {
	switch {
	case !m.Reachable:
		return RoleDown
	case m.Leader:
		return RoleLeader
	case m.Voter:
		return RoleFollower
	}
	return RoleJoining
}

// Lag is how many log entries a member is behind the leader, if both can be reached.
func (s *Status) Lag(member Member) (entries uint64, known bool) {
	leader, _ := s.Leader()
	if !leader.Reachable || !member.Reachable {
		return 0, false
	}
	return leader.Applied - min(leader.Applied, member.Applied), true
}

// ByAddress returns the members in an order that is the same on every node.
func (s *Status) ByAddress() []Member {
	return slices.SortedFunc(slices.Values(s.Members), func(a, b Member) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.ID, b.ID))
	})
}

// Keys counts the keys of all databases.
func (s *Status) Keys() (keys int) {
	for _, db := range s.Databases {
		keys += db.Keys
	}
	return keys
}
