package replica

import "time"

// gathering decides whether the open batch waits for the callers that the last one answered.
//
// Most callers send their next call as soon as they have a reply. Sealing at once would split them
// into two groups that take turns, so that each call waits for two commits. Where callers do not come
// back in less time than a commit takes, waiting only adds to their latency, and is tried ever less often.
type gathering struct {
	units int   // that the open batch waits for
	until int64 // an uptime
	// skips is how many batches go without waiting, and backoff what the last miss set it to.
	skips, backoff int
	complete       chan struct{}
}

// expect follows a commit that took so long.
func (g *gathering) expect(waiting, answered int, now, commitMicros int64) {
	g.units = 0
	if g.skips > 0 {
		g.skips--
		return
	}
	g.units, g.until = waiting+answered-answered/stragglerDivisor, now+min(commitMicros, maxGatherMicros)
}

func (g *gathering) learn(gathered bool) {
	g.units = 0
	if gathered {
		g.backoff /= 2
		return
	}
	g.skips, g.backoff = g.backoff, min(4*g.backoff+1, maxGatherBackoff)
}

func (m *Machine) gathered() bool {
	return len(m.lead.open.tickets) >= m.lead.gathering.units || m.pauses > 0 || m.full()
}

// noteArrival ends a Gather that has what it waits for.
func (m *Machine) noteArrival() {
	if g := &m.lead.gathering; g.complete != nil && m.gathered() {
		close(g.complete)
		g.complete = nil
	}
}

// Gather waits a moment if more units are about to join the open batch. It comes before Seal.
func (m *Machine) Gather(epoch uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.leads(epoch) || m.gathered() {
		return
	}
	l, g := m.lead, &m.lead.gathering
	patience := time.Duration(g.until-m.config.Uptime.Uptime()) * time.Microsecond
	if patience <= 0 {
		return
	}
	complete := make(chan struct{})
	g.complete = complete
	m.mu.Unlock()
	select {
	case <-complete:
	case <-l.ended:
	case <-time.After(patience):
	}
	m.mu.Lock()
	g.learn(g.complete == nil)
	g.complete = nil
}
