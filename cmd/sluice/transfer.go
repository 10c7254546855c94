package main

import (
	"context"
	"fmt"
)

type transferCommand struct {
	To      hostPort   `arg:"" optional:"" help:"Address of the new leader (default: any node that has caught up)."`
	Cluster adminFlags `embed:""`
}

func (*transferCommand) Help() string {
	return "Example:\n\n    sluice transfer 127.0.0.1:7002 --addr 127.0.0.1:7001"
}

func (c *transferCommand) Run(ctx context.Context) error {
	admin, err := c.Cluster.admin()
	if err != nil {
		return err
	}
	leader, err := admin.Transfer(ctx, string(c.To))
	if err != nil {
		return fmt.Errorf("cannot move the lead: %w", err)
	}
	fmt.Println(leader, "leads")
	return nil
}
