package replica

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"sluice/internal/codec"
)

// Format is the version of log entries and snapshots.
const Format = 1

// An entry is the format, one of these, a body and a CRC-32C of all that. A batch's body is its
// epoch, number and time, its published messages, and the store's change set.
const (
	openingEntry = 1
	batchEntry   = 2
)

const checksumBytes = 4

var (
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	errChecksum = errors.New("its checksum is wrong")
)

func unknownFormat(format byte) error {
	return fmt.Errorf("it has format %d, and this sluice reads format %d: run a newer sluice", format, Format)
}

// batchName is never used twice: one leader owns an epoch, and it ends at its first failure.
type batchName struct{ epoch, number uint64 }

type entry struct {
	opens    bool
	name     batchName
	time     int64
	messages []byte
	changes  []byte
}

// OpeningEntry returns the entry that opens an epoch.
func OpeningEntry() []byte { return appendChecksum([]byte{Format, openingEntry}) }

func appendBatchHeader(dst []byte, name batchName, now int64, messages []byte) []byte {
	dst = codec.AppendUint(codec.AppendUint(append(dst, Format, batchEntry), name.epoch), name.number)
	return codec.AppendBytes(codec.AppendInt64(dst, now), messages)
}

func appendChecksum(data []byte) []byte {
	return binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

func cutChecksum(data []byte) ([]byte, error) {
	end := len(data) - checksumBytes
	if end < 0 || crc32.Checksum(data[:end], castagnoli) != binary.LittleEndian.Uint32(data[end:]) {
		return nil, errChecksum
	}
	return data[:end], nil
}

// CheckEntry reports whether this version can read an entry.
func CheckEntry(data []byte) error {
	_, err := decodeEntry(data)
	return err
}

func decodeEntry(data []byte) (e entry, err error) {
	if data, err = cutChecksum(data); err != nil {
		return e, err
	}
	in := codec.NewReader(data)
	if format := in.Byte(); format != Format {
		return e, unknownFormat(format)
	}
	switch in.Byte() {
	case openingEntry:
		e.opens = true
	case batchEntry:
		e = entry{name: batchName{in.Uint(), in.Uint()}, time: in.Int64(), messages: in.Bytes(), changes: in.Rest()}
	default:
		in.Fail()
	}
	return e, in.Err()
}

// position is how far the replicated state has come.
type position struct {
	epoch, term uint64
	number      uint64   // of the epoch's last applied batch
	time        int64    // of the last applied batch
	ends        []uint64 // the last batch numbers of the epochs before, latest last
}

func (p *position) open(term uint64) {
	p.ends = append(p.ends[max(0, len(p.ends)-rememberedEpochs+1):], p.number)
	p.epoch, p.term, p.number = p.epoch+1, term, 0
}

// fate says whether a batch was applied (Answered), never will be (NotRun), may yet be (Waiting), or
// is too long ago to tell (Unknown).
func (p *position) fate(name batchName) Verdict {
	back := p.epoch - name.epoch
	switch {
	case back > uint64(len(p.ends)):
		return Unknown
	case back == 0 && name.number > p.number:
		return Waiting
	case back == 0 || name.number <= p.ends[uint64(len(p.ends))-back]:
		return Answered
	}
	return NotRun
}

func (p *position) appendTo(dst []byte) []byte {
	for _, n := range [...]uint64{p.epoch, p.term, p.number} {
		dst = codec.AppendUint(dst, n)
	}
	dst = codec.AppendCount(codec.AppendInt64(dst, p.time), len(p.ends))
	for _, end := range p.ends {
		dst = codec.AppendUint(dst, end)
	}
	return dst
}

func decodePosition(data []byte) (position, error) {
	in := codec.NewReader(data)
	p := position{epoch: in.Uint(), term: in.Uint(), number: in.Uint(), time: in.Int64()}
	for range in.Items() {
		p.ends = append(p.ends, in.Uint())
	}
	return p, in.Err()
}
