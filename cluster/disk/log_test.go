package disk

import (
	"errors"
	"io"
	"math"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"

	"sluice/cluster/replica"
	"sluice/internal/testbed"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openLog(t *testing.T, beforeWrite func() error) (*Directory, *Log) {
	directory, err := Lock(t.TempDir())
	must(t, err)
	log, err := directory.OpenLog(beforeWrite)
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(log.Close(), directory.Unlock())) })
	return directory, log
}

func entries(from, to uint64) (list []*raft.Log) {
	for index := from; index <= to; index++ {
		list = append(list, &raft.Log{Index: index, Term: 1, Data: replica.OpeningEntry()})
	}
	return list
}

func TestWriteBehindHoldsBackCommitsAndLaterWrites(t *testing.T) {
	gate := make(chan struct{})
	_, log := openLog(t, func() error { <-gate; return nil })
	entry := entries(5, 5)[0]
	log.WriteBehind(entry.Data)
	must(t, log.StoreLog(entry))
	var read raft.Log
	if must(t, log.GetLog(5, &read)); log.Durable() != 4 || read.Index != 5 {
		t.Fatalf("durable to %d, and read entry %d", log.Durable(), read.Index)
	}
	termSet := make(chan error)
	go func() {
		err := log.SetUint64([]byte(currentTermKey), 2)
		termSet <- errors.Join(err, log.BoltStore.GetLog(5, new(raft.Log)))
	}()
	close(gate)
	log.AwaitDurable(5)
	must(t, log.BoltStore.GetLog(5, &read))
	if must(t, <-termSet); log.Durable() != math.MaxUint64 {
		t.Errorf("durable to %d", log.Durable())
	}
}

func TestFailedWriteIsTroubleUntilItWorks(t *testing.T) {
	var mended atomic.Bool
	_, log := openLog(t, func() error {
		if mended.Load() {
			return nil
		}
		return syscall.ENOSPC
	})
	stored := make(chan error)
	go func() { stored <- log.StoreLogs(entries(1, 2)) }()
	testbed.Eventually(t, func() error {
		if !errors.Is(log.Trouble(), syscall.ENOSPC) {
			return errors.New("no trouble is reported")
		}
		return nil
	})
	mended.Store(true)
	must(t, errors.Join(<-stored, log.Trouble(), log.GetLog(2, new(raft.Log))))
}

func TestCompactionRemovesExactlyItsRange(t *testing.T) {
	_, log := openLog(t, nil)
	must(t, log.StoreLogs(append(entries(1, 200), entries(1e9, 1e9+10)...)))
	must(t, log.DeleteRange(1, 1e9+4))
	if first, _ := log.FirstIndex(); first != 1e9+5 {
		t.Errorf("the log starts at %d", first)
	}
}

// Whichever page is spoilt, Inspect either says so or finds every entry.
func TestInspectNeverMissesDamage(t *testing.T) {
	directory, log := openLog(t, nil)
	must(t, log.SetTerm(1))
	for from := uint64(1); from < 300; from += 100 {
		must(t, log.StoreLogs(entries(from, from+99)))
	}
	must(t, errors.Join(log.Close(), directory.SaveIdentity(Identity{Node: "n", Cluster: "c", Voted: true})))
	whole, err := os.ReadFile(directory.file(logFile))
	must(t, err)
	inspect := func(data []byte) (found int, err error) {
		must(t, os.WriteFile(directory.file(logFile), data, 0o600))
		_, err = directory.Inspect(func(io.Reader) error { return nil }, func(entry *raft.Log) error {
			found++
			return replica.CheckEntry(entry.Data)
		})
		return found, err
	}
	if found, err := inspect(whole); found != 300 || err != nil {
		t.Fatalf("found %d entries, %v", found, err)
	}
	page := os.Getpagesize()
	for at := 0; at < len(whole); at += page {
		for _, filler := range []string{"\x00", "\xff", "spoilt!!"} {
			spoilt := []byte(string(whole[:at]) + strings.Repeat(filler, page/len(filler)) + string(whole[at+page:]))
			for _, data := range [][]byte{spoilt, whole[:at]} {
				if found, err := inspect(data); err == nil && found != 300 || err != nil && !strings.Contains(err.Error(), "is damaged") {
					t.Errorf("with %d bytes, page %d as %q: found %d entries, %v", len(data), at/page, filler, found, err)
				}
			}
		}
	}
}
