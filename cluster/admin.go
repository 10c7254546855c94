package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"sluice/cluster/disk"
	"sluice/cluster/peer"
	"sluice/cluster/replica"
)

// Admin runs operators' commands on the cluster that has a node at Address.
type Admin struct {
	Address     string
	Credentials peer.Credentials
}

func (a *Admin) change(ctx context.Context, ask ask, address string) error {
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	conn, _, err := askLeader(ctx, &a.Credentials, a.Address, request{Ask: ask, Member: disk.Member{Address: address}})
	if err != nil {
		return err
	}
	return conn.Close()
}

// Remove takes the node at an address out of the cluster.
func (a *Admin) Remove(ctx context.Context, address string) error {
	return a.change(ctx, askRemove, address)
}

// Transfer moves the lead to the node at an address, or to any other if that is empty. It returns
// the new leader's address.
func (a *Admin) Transfer(ctx context.Context, address string) (string, error) {
	if err := a.change(ctx, askTransfer, address); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	conn, answer, err := askLeader(ctx, &a.Credentials, a.Address, request{Ask: askLeading})
	if err != nil {
		return "", err
	}
	if address != "" && answer.Info.Address != address {
		err = fmt.Errorf("the lead went to %s instead", answer.Info.Address)
	}
	return answer.Info.Address, errors.Join(err, conn.Close())
}

// Backup writes every acknowledged change, as of one moment, to the writer that start returns for
// a backup of that many bytes. It checks what it writes.
func (a *Admin) Backup(ctx context.Context, start func(size int64) io.Writer) error {
	finding, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	conn, leader, err := askLeader(finding, &a.Credentials, a.Address, request{Ask: askLeading})
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	ctx, cancel = context.WithTimeout(ctx, backupTimeout)
	defer cancel()
	answer, err := exchange(ctx, conn, request{Ask: askBackup})
	if err == nil && answer.Again {
		err = fmt.Errorf("%s lost the lead; try again", leader.Info.Address)
	}
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := replica.CheckSnapshot(io.TeeReader(io.LimitReader(conn, answer.Size), start(answer.Size))); err != nil {
		return fmt.Errorf("the backup is not whole: %w", err)
	}
	return nil
}

func (n *Node) sendBackup(c *consensus, conn net.Conn) error {
	// The barrier proves that this node still leads, and so has every acknowledged change.
	if err := n.await(c.raft.Barrier(changeTimeout)); err != nil {
		return errAgain
	}
	size, snapshot, err := n.openSnapshot(c)
	if err != nil {
		return fmt.Errorf("cannot take a snapshot: %w", err)
	}
	defer func() { _ = snapshot.Close() }()
	_ = conn.SetWriteDeadline(time.Now().Add(backupTimeout)) // the write reports a closed connection
	if peer.WriteJSON(conn, response{Size: size}) == nil {
		_, _ = io.Copy(conn, snapshot) // the receiver sees a failure as a short backup
	}
	return nil
}

func (n *Node) openSnapshot(c *consensus) (int64, io.ReadCloser, error) {
	c.snapshotMu.Lock()
	defer c.snapshotMu.Unlock()
	future, err := n.snapshot(c)
	if err != nil {
		return 0, nil, err
	}
	meta, snapshot, err := future.Open()
	if err != nil {
		return 0, nil, err
	}
	return meta.Size, snapshot, nil
}
