package main

import (
	"context"
	"fmt"
)

type removeCommand struct {
	Node    hostPort   `arg:"" help:"Address of the node to remove, which may be down."`
	Cluster adminFlags `embed:""`
}

func (*removeCommand) Help() string {
	return "Example:\n\n    sluice remove 127.0.0.1:7004 --addr 127.0.0.1:7001"
}

func (c *removeCommand) Run(ctx context.Context) error {
	admin, err := c.Cluster.admin()
	if err != nil {
		return err
	}
	if err := admin.Remove(ctx, string(c.Node)); err != nil {
		return fmt.Errorf("cannot remove %s: %w", c.Node, err)
	}
	fmt.Println(c.Node, "is removed")
	return nil
}
