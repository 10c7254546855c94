package cluster

import (
	"context"
	"io"
	"net"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"sluice/cluster/disk"
	"sluice/cluster/peer"
)

// transport is Raft's network transport, with the changes that safety and failover need. It sends
// nothing while the disk is in trouble, so that a leader that cannot write is replaced.
type transport struct {
	*raft.NetworkTransport
	node     *Node
	log      *disk.Log
	streams  *streams
	incoming chan raft.RPC
}

func newTransport(n *Node, log *disk.Log, logger hclog.Logger) *transport {
	s := &streams{node: n, arrived: make(chan net.Conn)}
	s.ctx, s.close = context.WithCancel(context.Background())
	t := &transport{node: n, log: log, streams: s, incoming: make(chan raft.RPC, 1)}
	t.NetworkTransport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: s, Logger: logger, MaxPool: maxPooledConns, Timeout: raftTimeout, MsgpackUseNewTimeFormat: true,
		MaxRPCsInFlight: 1, // only one batch is ever in flight
	})
	t.NetworkTransport.SetHeartbeatHandler(t.heartbeat)
	go func() {
		for {
			select {
			case rpc := <-t.NetworkTransport.Consumer():
				if request, ok := rpc.Command.(*raft.AppendEntriesRequest); ok {
					if c := n.consensus.Load(); c != nil {
						skipApplied(request, c.raft.AppliedIndex())
					}
				}
				t.pass(rpc)
			case <-s.ctx.Done():
				return
			}
		}
	}()
	return t
}

// skipApplied drops the part of an append that this node knows to be committed, and so the same on
// any leader. Raft would look it up in the log, which lacks a snapshot's last entry: it would refuse
// a repeat of the first append after a snapshot, and be sent that snapshot for ever.
func skipApplied(request *raft.AppendEntriesRequest, applied uint64) {
	if request.PrevLogEntry <= applied {
		request.Entries = request.Entries[min(applied-request.PrevLogEntry, uint64(len(request.Entries))):]
		request.PrevLogEntry, request.PrevLogTerm = 0, 0
	}
}

func (t *transport) pass(rpc raft.RPC) {
	select {
	case t.incoming <- rpc:
	case <-t.streams.ctx.Done():
	}
}

func (t *transport) Consumer() <-chan raft.RPC { return t.incoming }

// SetHeartbeatHandler ignores Raft's fast path. That changes the term off the main thread, so that a
// deposed leader can append in its successor's term.
func (t *transport) SetHeartbeatHandler(func(raft.RPC)) {}

// heartbeat answers for the current term at once, or a slow sync here would depose the leader. It
// changes nothing: the main thread gets a copy, unless it has another message to hear first.
func (t *transport) heartbeat(rpc raft.RPC) {
	c := t.node.consensus.Load()
	request, _ := rpc.Command.(*raft.AppendEntriesRequest)
	if c == nil || request.Term != c.raft.CurrentTerm() || t.log.Trouble() != nil {
		t.pass(rpc)
		return
	}
	rpc.Respond(&raft.AppendEntriesResponse{ProtocolVersion: raft.ProtocolVersionMax, Term: request.Term, Success: true}, nil)
	select {
	case t.incoming <- raft.RPC{Command: request, RespChan: make(chan raft.RPCResponse, 1)}:
	default:
	}
}

// AppendEntriesPipeline declines, so that every append passes through AppendEntries.
func (t *transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

// AppendEntries keeps trying while it is wanted. Raft would back off for up to ten seconds, and
// leave a node that has come back idle for that long.
func (t *transport) AppendEntries(id raft.ServerID, address raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	request.Entries = firstAppend(request.Entries) // Raft goes on from the last that the request holds
	// A follower hears of no commit that is not on this disk yet, or lies past the entries it is checking.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, t.log.Durable(), request.PrevLogEntry+uint64(len(request.Entries)))
	for {
		err := t.send(func() error { return t.NetworkTransport.AppendEntries(id, target(id, address), request, response) })
		if err == nil || !sleep(t.streams.ctx, redialInterval, nil) || !t.stillWanted(id, request.Term) {
			return err
		}
	}
}

// firstAppend limits a message by bytes. Raft counts only entries, and a follower that takes too
// long over one write counts its disk as hung.
func firstAppend(entries []*raft.Log) []*raft.Log {
	size := 0
	for i, entry := range entries {
		if size += len(entry.Data); size > maxAppendBytes && i > 0 {
			return entries[:i]
		}
	}
	return entries
}

func (t *transport) stillWanted(id raft.ServerID, term uint64) bool {
	c := t.node.consensus.Load()
	if c == nil {
		return false
	}
	_, member := c.member(string(id))
	return member && c.raft.State() == raft.Leader && c.raft.CurrentTerm() == term
}

func (t *transport) send(call func() error) error {
	if trouble := t.log.Trouble(); trouble != nil {
		return trouble
	}
	return call()
}

// ask tries again: each pooled connection may date from before the other node restarted, and a vote
// lost to that costs a whole election timeout.
func (t *transport) ask(call func() error) error {
	err := t.send(call)
	for range maxPooledConns {
		if err != nil {
			err = t.send(call)
		}
	}
	return err
}

func (t *transport) RequestVote(id raft.ServerID, address raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	return t.ask(func() error { return t.NetworkTransport.RequestVote(id, target(id, address), request, response) })
}

func (t *transport) RequestPreVote(id raft.ServerID, address raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	return t.ask(func() error { return t.NetworkTransport.RequestPreVote(id, target(id, address), request, response) })
}

func (t *transport) TimeoutNow(id raft.ServerID, address raft.ServerAddress, request *raft.TimeoutNowRequest, response *raft.TimeoutNowResponse) error {
	return t.send(func() error { return t.NetworkTransport.TimeoutNow(id, target(id, address), request, response) })
}

func (t *transport) InstallSnapshot(id raft.ServerID, address raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	return t.send(func() error {
		return t.NetworkTransport.InstallSnapshot(id, target(id, address), request, response, data)
	})
}

// target puts the id into the address, which is all that Raft's dialler and pool see.
func target(id raft.ServerID, address raft.ServerAddress) raft.ServerAddress {
	return raft.ServerAddress(id) + "@" + address
}

// streams gives Raft connections that have passed the handshake.
type streams struct {
	node    *Node
	arrived chan net.Conn
	ctx     context.Context
	close   context.CancelFunc
}

// stream is closed with its transport, which ends any call that waits on it.
type stream struct {
	net.Conn
	release  func() bool
	deadline time.Time
	sent     int // since the deadline was set
}

func (s *stream) SetDeadline(deadline time.Time) error {
	s.deadline, s.sent = deadline, 0
	return s.Conn.SetDeadline(deadline)
}

// Write puts off the deadline while a long message is moving. An entry that could never cross in
// time would hold up every one behind it.
func (s *stream) Write(data []byte) (written int, err error) {
	for err == nil && written < len(data) {
		var n int
		n, err = s.Conn.Write(data[written:min(len(data), written+progressBytes)])
		written, s.sent = written+n, s.sent+n
		if err == nil && s.sent >= progressBytes && !s.deadline.IsZero() && time.Until(s.deadline) < raftTimeout {
			err = s.SetDeadline(time.Now().Add(raftTimeout))
		}
	}
	return written, err
}

func (s *stream) Close() error {
	s.release()
	return s.Conn.Close()
}

func (s *streams) own(conn net.Conn) net.Conn {
	return &stream{Conn: conn, release: context.AfterFunc(s.ctx, func() { _ = conn.Close() })}
}

func (s *streams) arrive(conn net.Conn) {
	select {
	case s.arrived <- s.own(conn):
	case <-s.ctx.Done():
	}
}

func (s *streams) Accept() (net.Conn, error) {
	select {
	case conn := <-s.arrived:
		return conn, nil
	case <-s.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (s *streams) Dial(to raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	id, address, _ := strings.Cut(string(to), "@")
	conn, err := s.node.connect(s.ctx, peer.Raft, disk.Member{ID: id, Address: address})
	if err != nil {
		return nil, err
	}
	return s.own(conn), nil
}

func (s *streams) Close() error {
	s.close()
	return nil
}

func (s *streams) Addr() net.Addr { return advertised(s.node.config.Address) }

type advertised string

func (a advertised) Network() string { return "tcp" }
func (a advertised) String() string  { return string(a) }
