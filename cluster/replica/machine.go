// Package replica is the replicated state machine. It does no I/O, so tests can drive it step by step.
//
// The leader runs each unit at once against its own store, and holds the replies. What changed goes
// into the open batch, which becomes one log entry; its commit releases the replies. Followers apply
// the changes and run nothing.
//
// The caller's duties:
//   - Give every committed entry to Apply, in order. Stop the node if that fails.
//   - On gaining the lead, append OpeningEntry, and pass the epoch that Apply returned for it to Lead.
//   - While leading, append each entry that Seal returns. If that fails in any way, call Resign.
//   - Call Tick many times a second, and Steer when the voters' wall clocks have been read.
package replica

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"sluice/cluster/clock"
	"sluice/internal/codec"
	"sluice/resp/command"
	"sluice/store"
)

// Uptime is a monotonic clock in microseconds.
type Uptime interface {
	Uptime() int64
	At(uptime int64) time.Time
}

// Config sets up a Machine.
type Config struct {
	command.Settings
	Uptime Uptime
	// Lease is how long after a committed batch was sealed a refusal may be answered at once.
	Lease time.Duration
	// CommitTimeout ends the epoch if a batch takes longer.
	CommitTimeout time.Duration
	// Receivers counts a channel's subscribers in the cluster, and Deliver reaches those on this node.
	Receivers func(channel []byte) int
	Deliver   func(index uint64, channel, message []byte)
	Observer  command.Observer
}

// Machine is one node's state. Its methods may be called from any goroutine.
type Machine struct {
	config Config
	time   atomic.Int64 // position.time, for those who must not wait for a script

	mu        sync.Mutex
	store     *store.Store
	executor  command.Executor
	position  position
	appliedAt int64 // the uptime at which position.time was learnt
	broken    error

	lead    *lead
	orphans []*batch // sealed in epochs that have ended here, and of unknown fate
	pauses  int
	changed Signal // intake may have opened, or the epoch ended
}

// New returns a machine that has applied nothing.
func New(config Config) *Machine {
	m := &Machine{config: config, store: store.New(), appliedAt: config.Uptime.Uptime()}
	m.executor = command.Executor{Settings: config.Settings, Publish: m.publish}
	return m
}

// Applied says what an entry did.
type Applied struct {
	Opened  uint64 // the epoch that it opened, or 0
	Skipped bool   // it was a batch that landed outside its epoch
}

// Apply takes the next committed entry. After an error the machine takes no more.
func (m *Machine) Apply(index, term uint64, data []byte) (Applied, error) {
	e, err := decodeEntry(data)
	var settled settlements
	var result Applied
	m.mu.Lock()
	if err == nil && m.broken == nil {
		result, err = m.apply(&e, term, &settled)
	}
	if err != nil && m.broken == nil {
		m.broken = fmt.Errorf("log entry %d cannot be applied: %w", index, err)
		m.endEpoch(&settled)
	}
	err = m.broken
	m.mu.Unlock()

	for messages := codec.NewReader(e.messages); err == nil && !result.Skipped && messages.More(); {
		m.config.Deliver(index, messages.Bytes(), messages.Bytes())
	}
	settled.announce()
	return result, err
}

func (m *Machine) apply(e *entry, term uint64, settled *settlements) (result Applied, err error) {
	lands := !e.opens && e.name.epoch == m.position.epoch && term == m.position.term
	if lands && e.name.number != m.position.number+1 {
		return result, fmt.Errorf("batch %d of epoch %d follows batch %d", e.name.number, e.name.epoch, m.position.number)
	}
	own := lands && m.lead != nil && m.lead.pending != nil && m.lead.pending.name == e.name
	if !own {
		m.endEpoch(settled)
	}
	switch {
	case e.opens:
		m.position.open(term)
		result.Opened = m.position.epoch
	case !lands:
		result.Skipped = true
	case own:
		m.commit(settled)
	default:
		if err := m.store.Apply(e.changes); err != nil {
			return result, err
		}
	}
	if lands {
		m.position.number = e.name.number
		m.reach(e.time)
	}
	m.settleOrphans(settled)
	return result, nil
}

// reach notes the time of the last applied batch. No later leader's clock can be behind it.
func (m *Machine) reach(now int64) {
	m.position.time, m.appliedAt = now, m.config.Uptime.Uptime()
	m.time.Store(now)
	m.store.SetHorizon(now)
}

// Time returns the time of the last applied batch.
func (m *Machine) Time() int64 { return m.time.Load() }

// Describe fills in the size of the state.
func (m *Machine) Describe(status *command.Status) {
	m.mu.Lock()
	defer m.mu.Unlock()
	status.Describe(m.store)
	status.MaxMemory = m.config.MaxMemory
}

// Reclaim frees expired keys, in steps between which other work goes on.
func (m *Machine) Reclaim() {
	var p pacer
	for more := true; more; p.pause() {
		m.mu.Lock()
		more = m.store.Reclaim()
		m.mu.Unlock()
	}
}

// Walls is the wall clocks that are known of all voters, as they read at an uptime.
type Walls struct {
	Times  []int64
	Voters int
	Uptime int64
}

// Steer corrects the leader's clock.
func (m *Machine) Steer(walls Walls) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lead != nil {
		m.steer(&m.lead.clock, walls)
	}
}

func (m *Machine) steer(c *clock.Clock, walls Walls) {
	uptime := m.config.Uptime.Uptime()
	times := make([]int64, len(walls.Times))
	for i, wall := range walls.Times {
		times[i] = wall + uptime - walls.Uptime
	}
	c.Steer(uptime, times, walls.Voters)
}
