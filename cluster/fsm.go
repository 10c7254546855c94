package cluster

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"sluice/cluster/disk"
	"sluice/cluster/replica"
)

// compact takes a snapshot once the log has grown by more than the last one's size, so that
// snapshots never cost more than the log does. Raft's own trigger counts entries, not bytes.
func (n *Node) compact(c *consensus) {
	if c.fsm.loggedBytes.Load() < max(n.config.SnapshotAfter, c.fsm.snapshotBytes.Load()) || time.Now().Before(c.retrySnapshot) {
		return
	}
	c.snapshotMu.Lock()
	defer c.snapshotMu.Unlock()
	if _, err := n.snapshot(c); err != nil && n.ctx.Err() == nil {
		n.logger.Warn("cannot take a snapshot", "error", err)
		c.retrySnapshot = time.Now().Add(changeTimeout)
	}
}

// snapshot pauses intake until the state is all committed and has been captured. The caller holds
// snapshotMu.
func (n *Node) snapshot(c *consensus) (raft.SnapshotFuture, error) {
	settings := c.raft.ReloadableConfig()
	settings.TrailingLogs = uint64(max(minTrailingEntries, c.fsm.loggedEntries.Load()/4))
	if err := c.raft.ReloadConfig(settings); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(n.ctx, n.config.callTimeout())
	defer cancel()
	resume, drained := n.machine.Drain(ctx.Done())
	defer resume()
	if !drained {
		return nil, errors.New("the open batch did not commit")
	}
	c.fsm.captured.Store(&resume)
	future := c.raft.Snapshot()
	return future, future.Error()
}

// fsm is the machine as Raft sees it.
type fsm struct {
	machine *replica.Machine
	log     *disk.Log
	fail    func(error)
	ctx     context.Context // the node's

	loggedBytes, loggedEntries atomic.Int64 // since the last snapshot
	snapshotBytes              atomic.Int64
	captured                   atomic.Pointer[func()]
}

func (f *fsm) Apply(entry *raft.Log) any {
	f.log.AwaitDurable(entry.Index)
	f.loggedBytes.Add(int64(len(entry.Data) + entryOverheadBytes))
	f.loggedEntries.Add(1)
	applied, err := f.machine.Apply(entry.Index, entry.Term, entry.Data)
	if err != nil {
		f.fail(err)
	}
	return applied
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	state, err := f.machine.Snapshot()
	if captured := f.captured.Swap(nil); captured != nil {
		(*captured)()
	}
	return &fsmSnapshot{Snapshot: state, fsm: f, bytes: f.loggedBytes.Load(), entries: f.loggedEntries.Load()}, err
}

func (f *fsm) Restore(snapshot io.ReadCloser) error {
	var size byteCount
	if err := f.machine.Restore(io.TeeReader(snapshot, &size)); err != nil {
		return err
	}
	f.snapshotBytes.Store(int64(size))
	return nil
}

type fsmSnapshot struct {
	*replica.Snapshot
	fsm            *fsm
	bytes, entries int64 // of the log that it covers
}

func (s *fsmSnapshot) Persist(sink raft.SnapshotSink) error {
	var size byteCount
	if err := s.Save(io.MultiWriter(untilDone{s.fsm.ctx}, sink, &size)); err != nil {
		return err
	}
	if err := sink.Close(); err != nil {
		return err
	}
	s.fsm.snapshotBytes.Store(int64(size))
	s.fsm.loggedBytes.Add(-s.bytes)
	s.fsm.loggedEntries.Add(-s.entries)
	return nil
}

// untilDone fails a snapshot once the node is stopping, which would otherwise wait for its end.
type untilDone struct{ context.Context }

func (u untilDone) Write(data []byte) (int, error) { return len(data), u.Err() }

type byteCount int64

func (c *byteCount) Write(data []byte) (int, error) {
	*c += byteCount(len(data))
	return len(data), nil
}
