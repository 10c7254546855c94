// Command bench measures sluice beside Redis 8.8, and prints Markdown tables. It builds sluice from this
// tree and starts every server itself, on loopback. It reads /proc, so it runs on Linux.
//
//	go run ./integration/bench --rows throttle/
package main

import (
	"os"

	"github.com/alecthomas/kong"

	"sluice/internal/testbed"
)

type commandLine struct {
	Speed    speedCommand    `cmd:"" default:"withargs" help:"Compare rates and latencies, row by row (the default)."`
	Scale    scaleCommand    `cmd:"" help:"Measure with many keys, many connections, or for a long time."`
	Failover failoverCommand `cmd:"" help:"Measure what clients see when the leader is lost, beside Redis with Sentinel."`
}

func main() {
	parsed := kong.Parse(&commandLine{}, kong.Name("bench"), kong.Description("Measures sluice beside Redis 8.8."))
	passed := testbed.Run(func(t testbed.T) {
		parsed.BindTo(t, (*testbed.T)(nil))
		testbed.Check(t, parsed.Run())
	})
	if !passed {
		os.Exit(1)
	}
}

// apart runs a measurement whose servers end with it, and whose failure lets the next one run.
func apart(t testbed.T, name string, measure func(testbed.T)) {
	if !testbed.Run(measure) {
		t.Errorf("%s failed", name)
	}
}
