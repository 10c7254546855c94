//go:build faults

package main

import (
	"os"

	"sluice/cluster"
	"sluice/internal/faults"
)

// injectFaults hands the node's network, wall clock and disk to the test that started it.
func injectFaults(config *cluster.Config) {
	injector := faults.Follow(os.Getenv(faults.Variable))
	config.Dial, config.Skew, config.BeforeWrite = injector.Dial, injector.Skew, injector.BeforeWrite
}
