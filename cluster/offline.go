package cluster

import (
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"sluice/cluster/clock"
	"sluice/cluster/disk"
	"sluice/cluster/replica"
	"sluice/resp/command"
)

// A cluster of one records its real address when it first leads.
const unknownAddress = "unknown:0"

// Restore makes an unused data directory the only node of a new cluster, with a backup's state.
func Restore(path string, backup io.Reader) error {
	return offline(path, func(directory *disk.Directory, machine *replica.Machine) error {
		contents, err := directory.Inspect(replica.CheckSnapshot, func(*raft.Log) error { return nil })
		if err != nil || contents.Identity.Cluster != "" {
			return errors.Join(fmt.Errorf("data directory %s already holds data; restore into an empty one", path), err)
		}
		if err := machine.Restore(backup); err != nil {
			return err
		}
		return refound(directory, machine, &contents)
	})
}

// Recover makes a stopped node the only one of a new cluster, with all that its log holds. Changes
// that only the other nodes had are lost.
func Recover(path string) error {
	return offline(path, func(directory *disk.Directory, machine *replica.Machine) error {
		contents, err := directory.Inspect(machine.Restore, func(entry *raft.Log) error {
			_, err := machine.Apply(entry.Index, entry.Term, entry.Data)
			return err
		})
		if err != nil {
			return err
		}
		if contents.LastIndex == 0 {
			return fmt.Errorf("data directory %s holds nothing to recover", path)
		}
		return refound(directory, machine, &contents)
	})
}

func offline(path string, job func(*disk.Directory, *replica.Machine) error) error {
	directory, err := disk.Lock(path)
	if err != nil {
		return err
	}
	machine := replica.New(replica.Config{Uptime: clock.NewSource(), Deliver: func(uint64, []byte, []byte) {}})
	return errors.Join(job(directory, machine), directory.Unlock())
}

// refound gives a directory new ids, so that no old member can reach it, and the machine's state
// as a snapshot past the end of its log. If it is cut short, Recover can be run again.
func refound(directory *disk.Directory, machine *replica.Machine, contents *disk.Contents) (err error) {
	log, err := directory.OpenLog(nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	snapshots, err := directory.Snapshots(hclog.NewNullLogger())
	if err != nil {
		return err
	}
	state, err := machine.Snapshot()
	if err != nil {
		return err
	}
	defer state.Release()

	self := disk.Member{ID: command.NewID(), Address: unknownAddress}
	index, term := contents.LastIndex+1, contents.Term+1
	_, addresses := raft.NewInmemTransport("") // only encodes them
	sink, err := snapshots.Create(raft.SnapshotVersionMax, index, term, asVoters(self), index, addresses)
	if err != nil {
		return err
	}
	if err := state.Save(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	identity := found(self.ID, self)
	identity.Voted = true // so that without the snapshot the directory counts as damaged, not new
	if err := directory.SaveIdentity(identity); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	if err := errors.Join(log.SetTerm(term), sink.Close()); err != nil {
		return err
	}
	return log.BoltStore.DeleteRange(0, contents.LastIndex)
}
