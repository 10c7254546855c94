package replica

import (
	"math"
	"time"

	"sluice/cluster/clock"
	"sluice/internal/codec"
)

// Epoch is a leader's unbroken run of batches.
type Epoch struct {
	Number uint64
	// Work gets a value when Seal may have something.
	Work <-chan struct{}
	// Ended is closed when the epoch ends on this node.
	Ended <-chan struct{}
}

type batch struct {
	name      batchName
	tickets   []*Ticket
	messages  []byte
	runMicros int64 // spent running its units
	sealedAt  int64
	bytes     int
}

// lead is what a node has only while it leads.
type lead struct {
	Epoch
	work, ended chan struct{}
	clock       clock.Clock

	open    *batch
	pending *batch // sealed, and not yet applied
	wanted  bool   // the open batch is to be sealed, even if it is empty

	gathering gathering

	lastSealedAt      int64
	committedSealedAt int64 // when the last committed batch was sealed
}

func (l *lead) want() {
	if !l.wanted {
		l.wanted = true
		l.wake()
	}
}

func (l *lead) wake() {
	if l.wanted && l.pending == nil {
		select {
		case l.work <- struct{}{}:
		default:
		}
	}
}

// Lead starts serving in an epoch that this node opened. It fails if the log has moved on since.
func (m *Machine) Lead(epoch uint64, walls Walls) (Epoch, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.broken != nil || m.lead != nil || m.position.epoch != epoch || m.position.number != 0 {
		return Epoch{}, false
	}
	l := &lead{
		work: make(chan struct{}, 1), ended: make(chan struct{}), open: &batch{name: batchName{epoch, 1}},
		clock: clock.Resume(m.position.time, m.appliedAt), committedSealedAt: math.MinInt64 / 2,
	}
	l.Epoch = Epoch{Number: epoch, Work: l.work, Ended: l.ended}
	m.steer(&l.clock, walls)
	m.lead = l
	m.store.Speculate()
	l.want() // so that every node learns the time
	m.changed.Fire()
	return l.Epoch, true
}

// Leading returns the epoch in which this node serves, if any, and a channel that is closed when
// that may have changed.
func (m *Machine) Leading() (epoch Epoch, leading bool, changed <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lead == nil {
		return Epoch{}, false, m.changed.Next()
	}
	return m.lead.Epoch, true, m.lead.Ended
}

func (m *Machine) leads(epoch uint64) bool { return m.lead != nil && m.lead.Number == epoch }

// Seal closes the open batch and returns its log entry. It returns nil if nothing waits for one, or
// the batch before has not committed.
func (m *Machine) Seal(epoch uint64) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	l := m.lead
	if !m.leads(epoch) || l.pending != nil || !l.wanted {
		return nil
	}
	b := l.open
	b.sealedAt = m.config.Uptime.Uptime()
	data := appendChecksum(m.store.Seal(appendBatchHeader(nil, b.name, l.clock.Now(b.sealedAt), b.messages)))
	b.bytes = len(data)
	l.pending, l.lastSealedAt = b, b.sealedAt
	l.open = &batch{name: batchName{epoch, b.name.number + 1}, tickets: make([]*Ticket, 0, len(b.tickets))}
	l.wanted = len(b.messages) > 0 // the next entry tells followers of the commit, so they deliver at once
	m.changed.Fire()
	return data
}

func (m *Machine) commit(settled *settlements) {
	l, b := m.lead, m.lead.pending
	m.store.Commit()
	l.pending, l.committedSealedAt = nil, b.sealedAt
	now := m.config.Uptime.Uptime()
	l.gathering.expect(len(l.open.tickets), len(b.tickets), now, now-b.sealedAt)
	l.wake()
	m.changed.Fire()
	settled.answered = b.tickets
	m.config.Observer.Committed(len(b.tickets), b.bytes, time.Duration(now-b.sealedAt)*time.Microsecond)
}

func (m *Machine) publish(channel, message []byte) int {
	m.lead.open.messages = codec.AppendBytes(codec.AppendBytes(m.lead.open.messages, channel), message)
	return m.config.Receivers(channel)
}

// Resign ends an epoch, if this node still serves in it.
func (m *Machine) Resign(epoch uint64) {
	var settled settlements
	m.mu.Lock()
	if m.leads(epoch) {
		m.endEpoch(&settled)
	}
	m.mu.Unlock()
	settled.announce()
}

// endEpoch undoes all speculation. Units of the open batch, and those that wrote nothing, can run
// again. The pending batch may still commit, so its writers wait for the log to say.
func (m *Machine) endEpoch(settled *settlements) {
	l := m.lead
	if l == nil {
		return
	}
	m.lead = nil
	m.store.Rollback()
	close(l.ended)
	m.changed.Fire()
	settled.take(l.open, NotRun, func(*Ticket) bool { return true })
	if l.pending != nil {
		settled.take(l.pending, NotRun, func(t *Ticket) bool { return !t.wrote })
		m.orphans = append(m.orphans, l.pending)
	}
}

func (m *Machine) settleOrphans(settled *settlements) {
	if len(m.orphans) == 0 {
		return
	}
	uptime, waiting := m.config.Uptime.Uptime(), m.orphans[:0]
	for _, b := range m.orphans {
		if fate := m.position.fate(b.name); fate != Waiting {
			settled.take(b, fate, func(*Ticket) bool { return true })
		} else if settled.take(b, Unknown, func(t *Ticket) bool { return uptime >= t.Deadline }); len(b.tickets) > 0 {
			waiting = append(waiting, b)
		}
	}
	m.orphans = waiting
}

// Tick enforces deadlines, and keeps an idle leader's time moving through the log.
func (m *Machine) Tick() {
	var settled settlements
	m.mu.Lock()
	if l := m.lead; l != nil {
		idle := m.config.Uptime.Uptime() - l.lastSealedAt
		switch {
		case l.pending != nil && idle >= m.config.CommitTimeout.Microseconds():
			m.endEpoch(&settled)
		case idle >= idleBatchMicros, idle >= expiringBatchMicros && (m.store.HasExpiring() || m.store.Unsettled()):
			l.want()
		}
	}
	m.settleOrphans(&settled)
	m.mu.Unlock()
	settled.announce()
}

// Drain stops intake until resume is called, and waits until every unit taken has been answered, or
// give up is closed. It reports which.
func (m *Machine) Drain(giveUp <-chan struct{}) (resume func(), drained bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pauses++
	resumed := false
	resume = func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if !resumed {
			resumed = true
			m.pauses--
			m.changed.Fire()
		}
	}
	for l := m.lead; l != nil; l = m.lead {
		if l.pending == nil && len(l.open.tickets) == 0 && !m.store.Unsettled() {
			break
		}
		if l.pending == nil {
			l.want()
		}
		changed := m.changed.Next()
		m.mu.Unlock()
		select {
		case <-changed:
			m.mu.Lock()
		case <-giveUp:
			m.mu.Lock()
			return resume, false
		}
	}
	return resume, true
}
