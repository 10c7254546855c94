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
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	parsed := kong.Parse(&commandLine{},
		kong.Name("sluice"),
		kong.Description("A rate-limit server that speaks the Redis protocol."),
		kong.DefaultEnvars("SLUICE"),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
	)
	parsed.FatalIfErrorf(parsed.Run())
}
