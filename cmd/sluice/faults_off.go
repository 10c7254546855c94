//go:build !faults

package main

import "sluice/cluster"

// injectFaults does nothing, except in the build that the fault tests make.
func injectFaults(*cluster.Config) {}
