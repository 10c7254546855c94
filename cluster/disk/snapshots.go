package disk

import (
	"errors"
	"os"

	"github.com/hashicorp/raft"
)

// Raft's file store keeps each snapshot in a folder with these two files.
const (
	snapshotMetaFile  = "meta.json"
	snapshotStateFile = "state.bin"
	unfinishedSuffix  = ".tmp"
)

// One sync at the end of a large snapshot would hold up the log's, which share the disk with it.
const snapshotSyncBytes = 2 << 20

type snapshotStore struct {
	*raft.FileSnapshotStore
	directory *Directory
}

func (s *snapshotStore) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration,
	membersIndex uint64, transport raft.Transport,
) (raft.SnapshotSink, error) {
	sink, err := s.FileSnapshotStore.Create(version, index, term, members, membersIndex, transport)
	if err != nil {
		return nil, err
	}
	return &pacedSink{SnapshotSink: sink, path: s.directory.file(snapshotsDir, sink.ID()+unfinishedSuffix, snapshotStateFile)}, nil
}

// pacedSink syncs a snapshot as it is written.
type pacedSink struct {
	raft.SnapshotSink
	path     string
	unsynced int
}

func (s *pacedSink) Write(data []byte) (int, error) {
	n, err := s.SnapshotSink.Write(data)
	if s.unsynced += n; err != nil || s.unsynced < snapshotSyncBytes {
		return n, err
	}
	s.unsynced = 0
	file, err := os.Open(s.path)
	if err != nil {
		return n, err
	}
	return n, errors.Join(file.Sync(), file.Close())
}
