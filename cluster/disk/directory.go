// Package disk is a node's data directory: who the node is, its Raft log and its snapshot.
package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"golang.org/x/sys/unix"
)

const (
	identityFile = "node.json"
	logFile      = "raft.db"
	snapshotsDir = "snapshots"
)

// Directory is a data directory that this process alone is using.
type Directory struct {
	path string
	lock *os.File
}

// Lock takes a directory, which it makes if it is missing. It changes nothing in it.
func Lock(path string) (*Directory, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the data directory: %w", err)
	}
	lock, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot open the data directory: %w", err)
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = lock.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, fmt.Errorf("data directory %s is in use by another sluice process", path)
		}
		return nil, fmt.Errorf("cannot lock data directory %s: %w", path, err)
	}
	return &Directory{path: path, lock: lock}, nil
}

// Path is the directory's name.
func (d *Directory) Path() string { return d.path }

// Unlock lets another process use the directory.
func (d *Directory) Unlock() error { return d.lock.Close() }

func (d *Directory) file(name ...string) string {
	return filepath.Join(append([]string{d.path}, name...)...)
}

func (d *Directory) damaged(cause error) error {
	return fmt.Errorf("data directory %s is damaged: %w", d.path, cause)
}

// Snapshots opens the snapshot store, and removes what a crash left half written.
func (d *Directory) Snapshots(logger hclog.Logger) (raft.SnapshotStore, error) {
	unfinished, err := fs.Glob(os.DirFS(d.path), snapshotsDir+"/*"+unfinishedSuffix)
	for _, name := range unfinished {
		err = errors.Join(err, os.RemoveAll(d.file(name)))
	}
	if err != nil {
		return nil, err
	}
	files, err := raft.NewFileSnapshotStoreWithLogger(d.path, 1, logger)
	if err != nil {
		return nil, err
	}
	return &snapshotStore{FileSnapshotStore: files, directory: d}, d.lock.Sync()
}
