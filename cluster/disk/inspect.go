package disk

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"sluice/cluster/replica"
)

// Contents is what a data directory holds.
type Contents struct {
	Identity      Identity // zero in a new directory
	Members       raft.Configuration
	SnapshotBytes int64
	LastIndex     uint64
	Term          uint64
}

// Inspect reads the whole directory and changes nothing. It gives the snapshot, if there is one, to
// restore, and each later entry of ours to visit.
//
// Raft itself would change the files as it opened them, and would pass over a damaged snapshot.
func (d *Directory) Inspect(restore func(io.Reader) error, visit func(*raft.Log) error) (contents Contents, err error) {
	if contents.Identity, err = d.readIdentity(); err != nil {
		return contents, err
	}
	if err := d.inspectSnapshot(&contents, restore); err != nil {
		return contents, d.damaged(err)
	}
	info, err := os.Stat(d.file(logFile))
	switch {
	case err == nil && info.Size() > 0:
		err = d.inspectLog(&contents, visit)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return contents, err
	case contents.Identity.Node != "": // the log is made first
		err = errors.New("it is missing or empty")
	default:
		err = nil
	}
	if err != nil {
		return contents, d.damaged(fmt.Errorf("%s: %w", logFile, err))
	}
	if contents.Identity.Cluster == "" && contents.LastIndex+contents.Term > 0 {
		return contents, d.damaged(fmt.Errorf("it has data, but %s is missing or names no cluster", identityFile))
	}
	return contents, nil
}

func (d *Directory) inspectSnapshot(contents *Contents, restore func(io.Reader) error) error {
	folders, err := os.ReadDir(d.file(snapshotsDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var latest raft.SnapshotMeta
	for _, folder := range folders {
		if !folder.IsDir() || strings.HasSuffix(folder.Name(), unfinishedSuffix) {
			continue
		}
		var meta raft.SnapshotMeta
		data, err := os.ReadFile(d.file(snapshotsDir, folder.Name(), snapshotMetaFile))
		if errors.Is(err, fs.ErrNotExist) && len(folders) > 1 {
			continue // half removed, after a later one was saved; if not, the log shows a gap
		} else if err == nil {
			err = json.Unmarshal(data, &meta)
		}
		if err == nil && (meta.ID != folder.Name() || !strings.HasPrefix(meta.ID, fmt.Sprintf("%d-%d-", meta.Term, meta.Index))) {
			err = errors.New("its description does not match its name")
		}
		if err != nil {
			return fmt.Errorf("snapshot %s: %w", folder.Name(), err)
		}
		if meta.Term > latest.Term || meta.Term == latest.Term && meta.Index >= latest.Index {
			latest = meta
		}
	}
	if latest.ID == "" {
		return nil
	}
	contents.Members, contents.SnapshotBytes, contents.LastIndex, contents.Term = latest.Configuration, latest.Size, latest.Index, latest.Term
	file, err := os.Open(d.file(snapshotsDir, latest.ID, snapshotStateFile))
	if err == nil {
		err = errors.Join(restore(file), file.Close())
	}
	if err != nil {
		return fmt.Errorf("snapshot %s: %w", latest.ID, err)
	}
	return nil
}

func (d *Directory) inspectLog(contents *Contents, visit func(*raft.Log) error) (err error) {
	if err := checkBoltHeaders(d.file(logFile)); err != nil {
		return err
	}
	// bbolt panics on a damaged page, or reads past its map.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a page cannot be read: %v", cause)
		}
	}()
	options := bbolt.Options{ReadOnly: true, Timeout: time.Second}
	log, err := raftboltdb.New(raftboltdb.Options{Path: d.file(logFile), BoltOptions: &options})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()

	term, err := log.GetUint64([]byte(currentTermKey))
	if err != nil && !errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return err
	}
	contents.Term = max(contents.Term, term)
	first, err := log.FirstIndex()
	if err != nil {
		return err
	}
	last, err := log.LastIndex()
	if err != nil {
		return err
	}
	if last == 0 && contents.LastIndex == 0 && contents.Identity.Voted {
		return errors.New("it is empty, and there is no snapshot")
	}
	// Entries that the snapshot covers are read too: a follower may yet be sent them.
	for index, covered := max(1, min(first, contents.LastIndex+1)), contents.LastIndex; index <= last; index++ {
		var entry raft.Log
		err := log.GetLog(index, &entry)
		switch {
		case errors.Is(err, raft.ErrLogNotFound) && index <= covered:
			index, err = covered, nil // a snapshot from the leader leaves a gap
		case err != nil:
		case entry.Index != index || entry.Term > contents.Term || entry.Type > raft.LogConfiguration:
			err = errors.New("its header is wrong")
		case entry.Type == raft.LogCommand && index <= covered:
			err = replica.CheckEntry(entry.Data)
		case entry.Type == raft.LogCommand:
			err = visit(&entry)
		case entry.Type == raft.LogConfiguration && index > covered:
			contents.Members = raft.DecodeConfiguration(entry.Data)
		}
		if err != nil {
			return fmt.Errorf("entry %d: %w", index, err)
		}
	}
	contents.LastIndex = max(contents.LastIndex, last)
	return nil
}

// checkBoltHeaders checks both of bbolt's header pages, and that the file is as long as they say.
// With one of them damaged bbolt would quietly use the other, and so forget an acknowledged write.
func checkBoltHeaders(path string) (err error) {
	const (
		start, end                        = 16, 80 // of a header within its page
		pageSizeAt, pagesAt, checksumFrom = 8, 40, 56
	)
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header, pageSize := make([]byte, end-start), int64(0)
	for page := range int64(2) {
		if _, err := file.ReadAt(header, page*pageSize+start); err != nil {
			return errors.New("it is cut short")
		}
		sum := fnv.New64a()
		sum.Write(header[:checksumFrom])
		if sum.Sum64() != binary.NativeEndian.Uint64(header[checksumFrom:]) {
			return errors.New("a header's checksum is wrong")
		}
		pageSize = int64(binary.NativeEndian.Uint32(header[pageSizeAt:]))
		if int64(binary.NativeEndian.Uint64(header[pagesAt:]))*pageSize > info.Size() {
			return errors.New("it is cut short")
		}
	}
	return nil
}
