package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

const (
	// WriteTimeout is how long a write may take before the disk counts as hung.
	WriteTimeout = time.Second

	retryInterval  = 100 * time.Millisecond
	compactEntries = 64 // removed in one transaction, which holds up appends
	currentTermKey = "CurrentTerm"
)

// Log is Raft's log and stable store.
//
// A write never fails: it is tried until it works, while Trouble says what is wrong. Raft would
// panic on a failed write of its term, and a disk that was full can have room again.
type Log struct {
	*raftboltdb.BoltStore
	beforeWrite func() error

	writingSince atomic.Pointer[time.Time]
	failure      atomic.Pointer[error]

	early    atomic.Pointer[byte] // the data of the entry to be written behind
	behind   atomic.Pointer[writeBehind]
	appendMu sync.Mutex // orders writes
}

type writeBehind struct {
	entry *raft.Log
	done  chan struct{}
}

// OpenLog opens the log for writing, and makes it if it is missing. beforeWrite, if set, can fail or
// delay each write.
func (d *Directory) OpenLog(beforeWrite func() error) (*Log, error) {
	if info, err := os.Stat(d.file(logFile)); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		if err := d.makeLog(); err != nil {
			return nil, fmt.Errorf("cannot make the log in %s: %w", d.path, err)
		}
	}
	bolt, err := openBolt(d.file(logFile))
	if err != nil {
		return nil, fmt.Errorf("cannot open the log in %s: %w", d.path, err)
	}
	return &Log{BoltStore: bolt, beforeWrite: beforeWrite}, nil
}

func openBolt(path string) (*raftboltdb.BoltStore, error) {
	return raftboltdb.New(raftboltdb.Options{
		Path:                    path,
		BoltOptions:             &bbolt.Options{Timeout: time.Second, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
		MsgpackUseNewTimeFormat: true,
	})
}

// makeLog makes an empty log, whole or not at all. Half of one would count as damage at the next start.
func (d *Directory) makeLog() error {
	unfinished := d.file(logFile + unfinishedSuffix)
	if err := os.RemoveAll(unfinished); err != nil {
		return err
	}
	bolt, err := openBolt(unfinished)
	if err != nil {
		return err
	}
	if err := bolt.Close(); err != nil {
		return err
	}
	if err := os.Rename(unfinished, d.file(logFile)); err != nil {
		return err
	}
	return d.lock.Sync()
}

// Trouble returns an error while a write is failing or overdue.
func (l *Log) Trouble() error {
	if failure := l.failure.Load(); failure != nil {
		return fmt.Errorf("the log cannot be written: %w", *failure)
	}
	if since := l.writingSince.Load(); since != nil && time.Since(*since) > WriteTimeout {
		return fmt.Errorf("a write to the log has taken over %v", WriteTimeout)
	}
	return nil
}

// persist repeats a write until it works. The caller holds appendMu.
func (l *Log) persist(write func() error) {
	l.writingSince.Store(new(time.Now()))
	for {
		var err error
		if l.beforeWrite != nil {
			err = l.beforeWrite()
		}
		if err == nil {
			err = write()
		}
		if err == nil {
			break
		}
		l.failure.Store(&err)
		time.Sleep(retryInterval)
	}
	l.failure.Store(nil)
	l.writingSince.Store(nil)
}

func (l *Log) write(write func() error) error {
	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	l.persist(write)
	return nil
}

// WriteBehind lets Raft send the leader's entry with this data to the followers while it is still
// being written here. Raft then counts this disk too soon, so the caller must not act on a commit,
// or tell a follower of one, beyond Durable. Any later write, of a new term too, waits for this one.
func (l *Log) WriteBehind(data []byte) { l.early.Store(&data[0]) }

// Durable returns an index up to which every entry that Raft has stored is on disk.
func (l *Log) Durable() uint64 {
	if behind := l.behind.Load(); behind != nil {
		return behind.entry.Index - 1
	}
	return math.MaxUint64
}

// AwaitDurable returns once a stored entry is on disk.
func (l *Log) AwaitDurable(index uint64) {
	if behind := l.behind.Load(); behind != nil && behind.entry.Index <= index {
		<-behind.done
	}
}

// StoreLog appends an entry.
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs appends entries.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	if len(entries) != 1 || len(entries[0].Data) == 0 || !l.early.CompareAndSwap(&entries[0].Data[0], nil) {
		return l.write(func() error { return l.BoltStore.StoreLogs(entries) })
	}
	l.appendMu.Lock()
	behind := &writeBehind{entry: entries[0], done: make(chan struct{})}
	l.behind.Store(behind)
	go func() {
		defer l.appendMu.Unlock()
		l.persist(func() error { return l.BoltStore.StoreLog(behind.entry) })
		l.behind.Store(nil)
		close(behind.done)
	}()
	return nil
}

// GetLog reads an entry.
func (l *Log) GetLog(index uint64, entry *raft.Log) error {
	if behind := l.behind.Load(); behind != nil && behind.entry.Index == index {
		*entry = *behind.entry
		return nil
	}
	return l.BoltStore.GetLog(index, entry)
}

// DeleteRange removes entries: the end of the log in one step, and its start in small ones.
func (l *Log) DeleteRange(from, to uint64) error {
	l.AwaitDurable(to)
	last, err := l.LastIndex()
	if err != nil {
		return err
	}
	if to >= last {
		return l.write(func() error { return l.BoltStore.DeleteRange(from, to) })
	}
	for from <= to {
		started := time.Now()
		if err := l.BoltStore.DeleteRange(from, min(to, from+compactEntries-1)); err != nil {
			return err
		}
		if from, err = l.FirstIndex(); err != nil || from == 0 {
			return err
		}
		time.Sleep(time.Since(started)) // leaves appends half of the time
	}
	return nil
}

// Set writes one of Raft's own values.
func (l *Log) Set(key, value []byte) error {
	return l.write(func() error { return l.BoltStore.Set(key, value) })
}

// SetUint64 writes one of Raft's own numbers.
func (l *Log) SetUint64(key []byte, value uint64) error {
	return l.write(func() error { return l.BoltStore.SetUint64(key, value) })
}

// SetTerm writes Raft's current term.
func (l *Log) SetTerm(term uint64) error { return l.BoltStore.SetUint64([]byte(currentTermKey), term) }

// Close waits for a write in progress, and closes the file.
func (l *Log) Close() error {
	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	return l.BoltStore.Close()
}
