package disk

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"

	"sluice/cluster/replica"
)

// Member is a node's id and address.
type Member struct {
	ID      string `json:"id"`
	Address string `json:"address"`
}

// Identity says who a data directory belongs to. An empty directory gets a new node id, since a
// voter that came back empty under its old one could erase acknowledged writes.
type Identity struct {
	Node     string   `json:"node"`
	Cluster  string   `json:"cluster"` // empty until the node founds or joins one
	Founders []Member `json:"founders"`
	Voted    bool     `json:"voted"` // it has been a voter, so it never joins again by itself
}

type identityRecord struct {
	Format int `json:"format"`
	Identity
	Checksum uint32 `json:"checksum"`
}

func (id *Identity) checksum() uint32 {
	encoded, _ := json.Marshal(id) // strings and booleans cannot fail
	return crc32.ChecksumIEEE(encoded)
}

// readIdentity returns the zero Identity if the directory has none.
func (d *Directory) readIdentity() (Identity, error) {
	data, err := os.ReadFile(d.file(identityFile))
	if errors.Is(err, fs.ErrNotExist) {
		return Identity{}, nil
	} else if err != nil {
		return Identity{}, err
	}
	var record identityRecord
	err = json.Unmarshal(data, &record)
	switch {
	case record.Format > replica.Format:
		return Identity{}, fmt.Errorf("data directory %s has format %d, and this sluice reads format %d: run a newer sluice",
			d.path, record.Format, replica.Format)
	case err != nil:
		return Identity{}, d.damaged(fmt.Errorf("%s: %w", identityFile, err))
	case record.Format < 1 || record.Checksum != record.checksum():
		return Identity{}, d.damaged(fmt.Errorf("%s: its checksum is wrong", identityFile))
	}
	return record.Identity, nil
}

// SaveIdentity replaces the identity, whole or not at all.
func (d *Directory) SaveIdentity(identity Identity) error {
	data, err := json.MarshalIndent(identityRecord{replica.Format, identity, identity.checksum()}, "", "  ")
	if err != nil {
		return err
	}
	file, err := os.OpenFile(d.file(identityFile+unfinishedSuffix), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append(data, '\n'))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), d.file(identityFile)); err != nil {
		return err
	}
	return d.lock.Sync()
}
