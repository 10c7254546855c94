package cluster

import (
	"bufio"
	"context"
	"net"
	"sync"

	"sluice/cluster/peer"
	"sluice/cluster/replica"
	"sluice/internal/codec"
	"sluice/resp"
	"sluice/resp/command"
)

const keptAnswerBytes = 64 << 10

// followers is the leader's side of forwarding: each other process's latest link in this epoch.
type followers struct {
	mu     sync.Mutex
	epoch  uint64
	byBoot map[uint64]*follower
}

type follower struct {
	linkHello
	node   *Node
	epoch  uint64
	sender *peer.Sender
	ctx    context.Context
	end    context.CancelFunc
	ended  chan struct{} // closed once it submits nothing more

	decoder  command.UnitDecoder
	calls    []command.Call
	acked    []uint64
	spare    sync.Pool
	interest interest // guarded by followers.mu
}

// replace makes f its process's only link. An older one may still hold the first copy of a unit
// that f will send again, and so must have stopped before f starts.
func (all *followers) replace(f *follower) bool {
	all.mu.Lock()
	if f.epoch > all.epoch {
		all.epoch, all.byBoot = f.epoch, map[uint64]*follower{}
	}
	old := all.byBoot[f.Boot]
	latest := f.epoch == all.epoch && (old == nil || old.Generation < f.Generation)
	if latest {
		all.byBoot[f.Boot] = f
	}
	all.mu.Unlock()
	if latest && old != nil {
		old.end()
		<-old.ended
	}
	return latest
}

// awaitEpoch gives a node that has just been elected the moment that it needs to open its epoch.
func (n *Node) awaitEpoch() (replica.Epoch, bool) {
	ctx, cancel := context.WithTimeout(n.ctx, n.config.ElectionTimeout)
	defer cancel()
	for {
		epoch, leading, changed := n.machine.Leading()
		if leading || !sleep(ctx, n.config.ElectionTimeout, changed) {
			return epoch, leading
		}
	}
}

func (n *Node) serveFollower(conn net.Conn) {
	hello, err := peer.ReadJSON[linkHello](conn, maxControlBytes)
	if err != nil {
		return
	}
	epoch, leading := n.awaitEpoch()
	f := &follower{linkHello: hello, node: n, epoch: epoch.Number, ended: make(chan struct{})}
	f.ctx, f.end = context.WithCancel(n.ctx)
	defer close(f.ended)
	defer f.end()
	leading = leading && n.followers.replace(f)
	welcome := linkWelcome{Leading: leading, Applied: n.consensus.Load().raft.AppliedIndex(), Time: n.machine.Time()}
	if peer.WriteJSON(conn, welcome) != nil || !leading {
		return
	}
	f.sender = peer.NewSender(conn, raftTimeout)
	go func() {
		select {
		case <-epoch.Ended:
			f.end()
		case <-f.ctx.Done():
		}
		f.sender.Close()
	}()
	defer n.followers.forgetInterest(f)
	reader := bufio.NewReaderSize(conn, linkBufferBytes)
	for frame := []byte(nil); err == nil; {
		if frame, err = peer.ReadFrame(reader, frame, maxForwardBytes); err == nil {
			err = f.handle(frame)
		}
	}
}

func (f *follower) handle(frame []byte) error {
	in := codec.NewReader(frame)
	switch kind, number := in.Byte(), in.Uint(); {
	case kind == unitFrame && number != 0:
		return f.runUnit(number, &in)
	case kind == interestFrame:
		f.node.followers.readInterest(f, &in)
		f.sender.Send(func(dst []byte) []byte { return appendAnswerHeader(dst, number, replica.Answered, false) })
		return in.Err()
	}
	return codec.ErrMalformed
}

func appendAnswerHeader(dst []byte, number uint64, verdict replica.Verdict, stored bool) []byte {
	return codec.AppendBool(append(codec.AppendUint(dst, number), byte(verdict)), stored)
}

// guest is a follower's unit on the leader.
type guest struct {
	from   *follower
	ticket replica.Ticket
	unit   command.Unit
	out    resp.Writer
}

func (f *follower) runUnit(number uint64, in *codec.Reader) error {
	n := f.node
	g, _ := f.spare.Get().(*guest)
	if g == nil {
		g = &guest{from: f}
		g.unit.Out, g.ticket.Done = &g.out, g.settle
	}
	g.ticket = replica.Ticket{
		Unit: &g.unit, Done: g.ticket.Done, Deadline: n.source.Uptime() + n.config.callTimeout().Microseconds(),
		ID: replica.UnitID{Boot: f.Boot, Number: number}, Epoch: f.epoch, Resent: in.Bool(), FirstSent: in.Int64(),
	}
	f.acked = f.acked[:0]
	for range in.Items() {
		f.acked = append(f.acked, in.Uint())
	}
	g.unit.Calls = f.calls
	if err := f.decoder.Decode(in.Rest(), &g.unit); err != nil {
		return err
	}
	f.calls = g.unit.Calls
	if len(f.acked) > 0 {
		n.machine.Acknowledge(f.epoch, f.Boot, f.acked)
	}
	for f.ctx.Err() == nil {
		verdict, changed := n.machine.Submit(&g.ticket)
		switch verdict {
		case replica.NotRun: // the batch is full, so the link waits; or the epoch is over, and the link with it
			select {
			case <-changed:
			case <-f.ctx.Done():
			}
		case replica.Waiting:
			return nil
		default:
			g.settle(verdict)
			return nil
		}
	}
	return f.ctx.Err()
}

func (g *guest) settle(verdict replica.Verdict) {
	f, t := g.from, &g.ticket
	if verdict == replica.Answered {
		f.node.config.Observer.Decided(&g.unit.Tally)
	}
	if verdict != replica.NotRun { // then the epoch has ended, and the follower will send it again
		f.sender.Send(func(dst []byte) []byte {
			return t.AppendAnswer(appendAnswerHeader(dst, t.ID.Number, verdict, t.Stored()))
		})
	}
	if g.out.Reset(); cap(g.out.Buf) <= keptAnswerBytes {
		f.spare.Put(g)
	}
}
