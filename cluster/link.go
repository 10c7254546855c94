package cluster

import (
	"bufio"
	"context"
	"math"
	"net"
	"sync"
	"sync/atomic"

	"sluice/cluster/clock"
	"sluice/cluster/disk"
	"sluice/cluster/peer"
	"sluice/cluster/replica"
	"sluice/internal/codec"
)

// A link carries a follower's units to the leader for one epoch. After linkHello and linkWelcome,
// each frame from the follower is one of these and its number, and gets an answer with that number.
const (
	unitFrame     = 1 // resent, first sent, numbers acknowledged, the unit
	interestFrame = 2 // topics with their counts of subscribers
)

type linkHello struct {
	Boot       uint64
	Generation uint64 // counts the boot's links, so that the leader can tell the latest
}

type linkWelcome struct {
	Leading bool
	Applied uint64
	Time    int64 // of its last applied batch
}

// forwarder is a node's side of forwarding.
type forwarder struct {
	boot    uint64
	numbers atomic.Uint64
	time    atomic.Int64         // of a committed batch, as a leader last told it; this node may be far behind
	link    atomic.Pointer[link] // nil unless another node leads, and has welcomed this one
	linked  replica.Signal
}

func (f *forwarder) nextID() replica.UnitID {
	return replica.UnitID{Boot: f.boot, Number: f.numbers.Add(1)}
}

// expire breaks a link on which a unit is overdue. The others are then sent again on a new one.
func (f *forwarder) expire() {
	l := f.link.Load()
	if l == nil {
		return
	}
	uptime := l.source.Uptime()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, t := range l.waiting {
		if uptime >= t.Deadline {
			l.sender.Close()
			return
		}
	}
}

type link struct {
	source *clock.Source
	sender *peer.Sender

	mu       sync.Mutex
	waiting  map[uint64]*replica.Ticket // nil once the link has broken
	received []uint64                   // stored answers that the leader can drop
}

// send reports whether the link took the ticket. Its Done gets NotRun if the link breaks first,
// which here means only that no answer came.
func (l *link) send(t *replica.Ticket) bool {
	return l.request(t, unitFrame, func(dst []byte) []byte {
		dst = codec.AppendCount(codec.AppendInt64(codec.AppendBool(dst, t.Resent), t.FirstSent), len(l.received))
		for _, number := range l.received {
			dst = codec.AppendUint(dst, number)
		}
		l.received = l.received[:0]
		return t.Unit.AppendTo(dst)
	})
}

func (l *link) request(t *replica.Ticket, kind byte, appendBody func([]byte) []byte) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting == nil {
		return false
	}
	l.waiting[t.ID.Number] = t
	l.sender.Send(func(dst []byte) []byte { return appendBody(codec.AppendUint(append(dst, kind), t.ID.Number)) })
	return true
}

// receive hands out answers until the link fails.
func (l *link) receive(conn net.Conn) (err error) {
	reader := bufio.NewReaderSize(conn, linkBufferBytes)
	for frame := []byte(nil); ; {
		if frame, err = peer.ReadFrame(reader, frame, maxForwardBytes); err != nil {
			return err
		}
		in := codec.NewReader(frame)
		number, verdict, stored := in.Uint(), replica.Verdict(in.Byte()), in.Bool()
		l.mu.Lock()
		t := l.waiting[number]
		delete(l.waiting, number)
		if stored {
			l.received = append(l.received, number)
		}
		l.mu.Unlock()
		if t == nil {
			return codec.ErrMalformed
		}
		if verdict != replica.Answered || t.Unit != nil && t.ReadAnswer(in.Rest()) != nil {
			verdict = replica.Unknown
		}
		t.Done(verdict)
	}
}

func (l *link) abandon() {
	l.sender.Close()
	l.mu.Lock()
	waiting := l.waiting
	l.waiting = nil
	l.mu.Unlock()
	for _, t := range waiting {
		t.Done(replica.NotRun)
	}
}

// follow keeps a link to the leader, whenever that is another node.
func (n *Node) follow() {
	c, pause := n.consensus.Load(), retryInterval
	for generation := uint64(1); ; generation++ {
		changed := n.leaderChanged.Next()
		if leader, known := n.leader(c); known && leader.ID != n.self().ID && n.followLeader(c, leader, generation) {
			pause = 0
		} else {
			pause = min(pause+retryInterval, tickInterval)
		}
		if !sleep(n.ctx, pause, changed) {
			return
		}
	}
}

// followLeader runs one link to its end, and reports whether it came up at all.
func (n *Node) followLeader(c *consensus, leader disk.Member, generation uint64) bool {
	ctx, cancel := context.WithCancel(n.ctx)
	defer cancel()
	go func() {
		defer cancel()
		for {
			changed := n.leaderChanged.Next()
			if now, known := n.leader(c); !known || now != leader || !sleep(ctx, tickInterval, changed) {
				return
			}
		}
	}()
	conn, err := n.connect(ctx, peer.Forward, leader)
	if err != nil {
		return false
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	var welcome linkWelcome
	greeting, greeted := context.WithTimeout(ctx, raftTimeout)
	defer greeted()
	err = within(greeting, func() (err error) {
		if err = peer.WriteJSON(conn, linkHello{Boot: n.forwarder.boot, Generation: generation}); err == nil {
			welcome, err = peer.ReadJSON[linkWelcome](conn, maxControlBytes)
		}
		return err
	})
	if err != nil || !welcome.Leading {
		return false
	}

	l := &link{source: n.source, sender: peer.NewSender(conn, raftTimeout), waiting: map[uint64]*replica.Ticket{}}
	n.replayedUntil.CompareAndSwap(math.MaxUint64, welcome.Applied)
	n.forwarder.time.Store(welcome.Time)
	n.forwarder.link.Store(l)
	n.announceAllInterest(l)
	n.forwarder.linked.Fire()
	err = l.receive(conn)
	n.logger.Debug("the link to the leader ended", "leader", leader.Address, "error", err)
	n.forwarder.link.Store(nil)
	l.abandon()
	return true
}
