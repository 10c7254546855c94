package replica

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"sluice/store"
)

// A snapshot, and so a backup, is this line, the format, and frames: the position, any number of
// change sets, and an empty one. A frame is a four-byte length, then its bytes and their CRC-32C.
const snapshotMagic = "sluice snapshot\n"

var (
	errUnsettled   = errors.New("the state holds changes that are not committed")
	errNotSnapshot = errors.New("it is not a sluice snapshot or backup")
	errCutShort    = errors.New("it ends early")
)

// Snapshot is the state at one applied entry. Writes go on while it is saved.
type Snapshot struct {
	machine  *Machine
	position []byte
	keys     *store.Snapshot
	pacer    pacer
	done     bool
}

// Snapshot captures the state at the last entry given to Apply. A leader must be drained first.
// Each snapshot is released before the next is taken.
func (m *Machine) Snapshot() (*Snapshot, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.broken != nil {
		return nil, m.broken
	}
	if m.store.Unsettled() {
		return nil, errUnsettled
	}
	return &Snapshot{machine: m, position: m.position.appendTo(nil), keys: m.store.Snapshot()}, nil
}

func (s *Snapshot) collect(part *store.Part) {
	s.pacer.pause()
	s.machine.mu.Lock()
	defer s.machine.mu.Unlock()
	s.done = !s.keys.Collect(part)
}

// Save writes the snapshot.
func (s *Snapshot) Save(w io.Writer) error {
	var frame []byte
	emit := func(payload []byte) error {
		frame = binary.LittleEndian.AppendUint32(frame[:0], uint32(len(payload)))
		frame = appendChecksum(append(frame, payload...))
		_, err := w.Write(frame)
		return err
	}
	if _, err := w.Write(append([]byte(snapshotMagic), Format)); err != nil {
		return err
	}
	if err := emit(s.position); err != nil {
		return err
	}
	for part := new(store.Part); !s.done; {
		s.collect(part)
		if err := part.Emit(emit); err != nil {
			return err
		}
	}
	return emit(nil)
}

// Release ends the snapshot, whether or not it was saved.
func (s *Snapshot) Release() {
	for part := new(store.Part); !s.done; {
		s.collect(part)
	}
}

// readSnapshot checks a snapshot to its end, and gives each change set to apply.
func readSnapshot(r io.Reader, apply func(changes []byte) error) (p position, err error) {
	in := bufio.NewReader(r)
	header := make([]byte, len(snapshotMagic)+1)
	if _, err := io.ReadFull(in, header); err != nil || !bytes.HasPrefix(header, []byte(snapshotMagic)) {
		return p, errNotSnapshot
	}
	if format := header[len(snapshotMagic)]; format != Format {
		return p, unknownFormat(format)
	}
	var frame bytes.Buffer
	payload, err := readFrame(in, &frame)
	if err != nil {
		return p, err
	}
	if p, err = decodePosition(payload); err != nil {
		return p, err
	}
	for {
		if payload, err = readFrame(in, &frame); err != nil || len(payload) == 0 {
			return p, err
		}
		if err := apply(payload); err != nil {
			return p, err
		}
	}
}

func readFrame(in io.Reader, frame *bytes.Buffer) ([]byte, error) {
	const lengthBytes = 4
	frame.Reset()
	_, err := io.CopyN(frame, in, lengthBytes)
	if err == nil {
		_, err = io.CopyN(frame, in, int64(binary.LittleEndian.Uint32(frame.Bytes()))+checksumBytes)
	}
	if errors.Is(err, io.EOF) {
		return nil, errCutShort
	} else if err != nil {
		return nil, err
	}
	checked, err := cutChecksum(frame.Bytes())
	if err != nil {
		return nil, err
	}
	return checked[lengthBytes:], nil
}

// CheckSnapshot reads a snapshot to its end, and reports whether it is whole.
func CheckSnapshot(r io.Reader) error {
	_, err := readSnapshot(r, func([]byte) error { return nil })
	return err
}

// Restore replaces the state, and any speculation, with a snapshot. If that fails, nothing changes.
func (m *Machine) Restore(r io.Reader) error {
	restored := store.New()
	p, err := readSnapshot(r, restored.Apply)
	if err != nil {
		return fmt.Errorf("the snapshot cannot be read: %w", err)
	}
	var settled settlements
	m.mu.Lock()
	m.endEpoch(&settled)
	m.store, m.position = restored, p
	m.reach(p.time)
	m.settleOrphans(&settled)
	m.mu.Unlock()
	settled.announce()
	return nil
}
