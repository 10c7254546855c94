package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"sluice/internal/testbed"
)

func awaitCaughtUp(t *testing.T, follower, leader *testNode) {
	t.Helper()
	last := leader.consensus.Load().raft.LastIndex()
	testbed.Eventually(t, func() error {
		if c := follower.consensus.Load(); c == nil || c.raft.AppliedIndex() < last {
			return errors.New("the follower is behind")
		}
		return nil
	})
}

// slowConn sends 4 MB a second while slow is set.
type slowConn struct {
	net.Conn
	slow *atomic.Bool
}

func (c slowConn) Write(data []byte) (int, error) {
	if c.slow.Load() {
		time.Sleep(time.Duration(len(data)) * time.Second / (4 << 20))
	}
	return c.Conn.Write(data)
}

func TestAnEntryCrossesASlowLinkThoughThatOutlastsTheTimeout(t *testing.T) {
	t.Parallel()
	var slow atomic.Bool
	nodes := newTestNodes(t, 3)
	for _, n := range nodes {
		n.config.ScriptTimeout = testbed.Patience // so that the large write can take its time on a busy machine
		n.config.Dial = func(ctx context.Context, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
			return slowConn{conn, &slow}, err
		}
		n.start(t)
	}
	leader, followers := awaitLeader(t, nodes)
	followers[0].stop()
	must(t, leader.client.WithTimeout(testbed.Patience).Set(t.Context(), "k", make([]byte, 15<<20), 0).Err())
	slow.Store(true)
	followers[0].start(t)
	awaitCaughtUp(t, followers[0], leader)
}

func TestAppendsAreLimitedByBytes(t *testing.T) {
	small, large := &raft.Log{Data: make([]byte, maxAppendBytes/2)}, &raft.Log{Data: make([]byte, maxAppendBytes+1)}
	for want, entries := range [][]*raft.Log{nil, {large, small}, {small, small, small}} {
		if got := len(firstAppend(entries)); got != want {
			t.Errorf("took %d of %d entries, want %d", got, len(entries), want)
		}
	}
}

// The follower stores the entries, but the leader gives up on the answer and sends them again.
func TestTheFirstAppendAfterASnapshotCanBeRepeated(t *testing.T) {
	leader, followers := startThree(t)
	write := func(count int) {
		for i := range count {
			must(t, leader.client.Set(t.Context(), fmt.Sprint(i), i, 0).Err())
		}
	}
	away := followers[0]
	away.stop()
	write(8 * minTrailingEntries)
	_, backup, err := leader.openSnapshot(leader.consensus.Load())
	must(t, err)
	must(t, backup.Close())
	write(2 * maxAppendEntries)

	stall := sync.OnceFunc(func() { time.Sleep(raftTimeout + 200*time.Millisecond) })
	away.config.BeforeWrite = func() error {
		snapshots, err := filepath.Glob(filepath.Join(away.config.DataDir, "snapshots", "*[0-9]"))
		if len(snapshots) > 0 {
			stall()
		}
		return err
	}
	away.start(t)
	awaitCaughtUp(t, away, leader)
}

func TestOnlyWhatIsAppliedEscapesTheLogCheck(t *testing.T) {
	for applied, want := range map[uint64]struct {
		previous uint64
		entries  int
	}{9: {10, 2}, 10: {0, 2}, 11: {0, 1}, 12: {0, 0}, 50: {0, 0}} {
		request := raft.AppendEntriesRequest{PrevLogEntry: 10, PrevLogTerm: 1, Entries: []*raft.Log{{Index: 11}, {Index: 12}}}
		skipApplied(&request, applied)
		if request.PrevLogEntry != want.previous || len(request.Entries) != want.entries || want.entries == 1 && request.Entries[0].Index != 12 {
			t.Errorf("with %d applied, it checks entry %d and appends %v", applied, request.PrevLogEntry, request.Entries)
		}
	}
}
