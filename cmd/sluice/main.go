// Command sluice is a rate-limit server that speaks the Redis protocol.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

const description = `A rate-limit server that speaks the Redis protocol.

Examples:

    sluice demo --traffic
    sluice serve
    redis-cli -p 7379 CL.THROTTLE user:1 4 5 60
    sluice status`

type commandLine struct {
	Serve  serveCommand  `cmd:"" help:"Run a node."`
	Demo   demoCommand   `cmd:"" help:"Run a cluster of three on this machine, to try things."`
	Status statusCommand `cmd:"" help:"Show the health of a node and its cluster."`

	Transfer transferCommand `cmd:"" help:"Move the lead to another node."`
	Remove   removeCommand   `cmd:"" help:"Take a node out of its cluster."`
	Backup   backupCommand   `cmd:"" help:"Save a live cluster's state to a file."`
	Restore  restoreCommand  `cmd:"" help:"Start a new cluster's data directory from a backup."`
	Recover  recoverCommand  `cmd:"" help:"Make a survivor of a lost majority a cluster of one."`

	Version     versionCommand   `cmd:"" help:"Print the version."`
	ShowVersion kong.VersionFlag `name:"version" env:"-" hidden:""`
	Script      scriptCommand    `cmd:"" help:"Print the limiters as a Lua script for a real Redis."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if len(os.Args) == 1 {
		os.Args = append(os.Args, "--help")
	}
	parsed := kong.Parse(&commandLine{},
		kong.Name("sluice"),
		kong.Description(description),
		kong.DefaultEnvars("SLUICE"),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Vars{"version": versionLine()},
		defaults,
	)
	parsed.FatalIfErrorf(parsed.Run())
}
