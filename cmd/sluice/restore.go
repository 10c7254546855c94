package main

import (
	"fmt"
	"io"
	"os"

	"sluice/cluster"
)

type restoreCommand struct {
	File    string `arg:"" help:"A file from sluice backup."`
	DataDir string `default:"${data_dir}" help:"Data directory to fill; it must hold no data."`
}

func (*restoreCommand) Help() string {
	return "Then start that node, alone or with --peers beside empty ones.\n\nExample:\n\n    sluice restore monday.backup --data-dir n1"
}

func (c *restoreCommand) Run() error {
	file, err := os.Open(c.File)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	read := &progress{verb: "read", total: info.Size()}
	if err := cluster.Restore(c.DataDir, io.TeeReader(file, read)); err != nil {
		return fmt.Errorf("cannot restore %s: %w", c.File, err)
	}
	fmt.Printf("restored %s into %s; start that node, alone or with --peers beside empty ones\n", read.size(), c.DataDir)
	return nil
}
