package main

import (
	"fmt"
	"os"

	"sluice/cluster"
)

type recoverCommand struct {
	DataDir string `required:"" placeholder:"DIR" help:"Data directory of the stopped survivor."`
}

func (*recoverCommand) Help() string {
	return `Use this only when a majority is lost for good. Changes that only the lost nodes had are gone,
and those nodes must never start again with their data.

Example:

    sluice recover --data-dir n1`
}

func (c *recoverCommand) Run() error {
	if _, err := os.Stat(c.DataDir); err != nil { // or opening it would make it
		return fmt.Errorf("cannot recover: %w", err)
	}
	if err := cluster.Recover(c.DataDir); err != nil {
		return fmt.Errorf("cannot recover: %w", err)
	}
	fmt.Printf("%s is now a cluster of one; start that node, alone or with --peers beside empty ones\n", c.DataDir)
	return nil
}
