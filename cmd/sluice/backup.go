package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

type backupCommand struct {
	File    string     `arg:"" help:"File to write; it must not exist."`
	Cluster adminFlags `embed:""`
}

func (*backupCommand) Help() string {
	return "Example:\n\n    sluice backup monday.backup --addr 127.0.0.1:7001"
}

// Run writes under another name first, so that a file with the given name is always whole.
func (c *backupCommand) Run(ctx context.Context) error {
	admin, err := c.Cluster.admin()
	if err != nil {
		return err
	}
	if _, err := os.Lstat(c.File); err == nil {
		return fmt.Errorf("%s exists already", c.File)
	}
	file, err := os.CreateTemp(filepath.Dir(c.File), filepath.Base(c.File)+".*.partial")
	if err != nil {
		return err
	}
	written := &progress{verb: "saved"}
	err = admin.Backup(ctx, func(size int64) io.Writer {
		written.total = size
		return io.MultiWriter(file, written)
	})
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), c.File)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("cannot back up: %w", err), os.Remove(file.Name()))
	}
	fmt.Printf("saved %s to %s\n", written.size(), c.File)
	return nil
}
