// Command sluice is a rate-limit server that speaks the Redis protocol.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

const description = `A rate-limit server that speaks the Redis protocol.

Examples:

    sluice demo --traffic
    sluice serve
    redis-cli -p 7379 CL.THROTTLE user:1 4 5 60
    sluice status`

// exitUsage is for a wrong flag or variable. It is none of the codes of sluice status.
const exitUsage = 80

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
	parser := kong.Must(&commandLine{},
		kong.Name("sluice"),
		kong.Description(description),
		kong.DefaultEnvars("SLUICE"),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Vars{"version": versionLine()},
		defaults,
	)
	parser.FatalIfErrorf(tidyEnvironment())
	parsed, err := parser.Parse(arguments())
	if err != nil {
		parser.Errorf("%v (see --help)", err)
		parser.Exit(exitUsage)
	}
	parser.FatalIfErrorf(parsed.Run())
}

// arguments reads "sluice" and "sluice help serve" as calls for --help.
func arguments() []string {
	switch args := os.Args[1:]; {
	case len(args) == 0:
		return []string{"--help"}
	case args[0] == "help":
		return append(args[1:], "--help")
	default:
		return args
	}
}

// tidyEnvironment drops the line end that a file leaves on a variable. An empty one counts as unset.
func tidyEnvironment() (err error) {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(strings.TrimRight(variable, "\r\n"), "=")
		switch {
		case !strings.HasPrefix(name, "SLUICE_"):
		case value == "":
			err = errors.Join(err, os.Unsetenv(name))
		default:
			err = errors.Join(err, os.Setenv(name, value))
		}
	}
	return err
}
