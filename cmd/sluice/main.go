// Command sluice is a rate-limit server that speaks the Redis protocol.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

type commandLine struct {
	Serve serveCommand `cmd:"" help:"Run a node."`

	Transfer transferCommand `cmd:"" help:"Move the lead to another node."`
	Remove   removeCommand   `cmd:"" help:"Take a node out of its cluster."`
	Backup   backupCommand   `cmd:"" help:"Save a live cluster's state to a file."`
	Restore  restoreCommand  `cmd:"" help:"Start a new cluster's data directory from a backup."`
	Recover  recoverCommand  `cmd:"" help:"Make a survivor of a lost majority a cluster of one."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if len(os.Args) == 1 {
		os.Args = append(os.Args, "--help")
	}
	parsed := kong.Parse(&commandLine{},
		kong.Name("sluice"),
		kong.Description("A rate-limit server that speaks the Redis protocol."),
		kong.DefaultEnvars("SLUICE"),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		defaults,
	)
	parsed.FatalIfErrorf(parsed.Run())
}
