// Package faults lets a test bend one node's network, wall clock and disk from outside the process.
// Only a sluice built with -tags faults contains it.
package faults

import (
	"context"
	"encoding/json"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

// Variable names the file from which a node reads its Plan.
const Variable = "SLUICE_FAULT_PLAN"

const pollInterval = 10 * time.Millisecond

// Disk is the state of the disk under a node's log.
type Disk string

// The states of a disk.
const (
	DiskSound   Disk = ""
	DiskFull    Disk = "full"
	DiskFailing Disk = "failing"
	DiskHung    Disk = "hung"
)

// Plan is what is wrong with a node now.
type Plan struct {
	// Routes gives, for a peer's address, the relay to dial in its place.
	Routes map[string]string
	// Skew is added to the wall clock.
	Skew time.Duration
	Disk Disk
}

// Save replaces the plan in a file. A running node takes it up within a moment.
func (p *Plan) Save(path string) error {
	text, err := json.Marshal(p)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Injector carries out the plan in a file.
type Injector struct {
	plan atomic.Pointer[Plan]
}

// Follow reads the file now, and again for as long as the process lives.
func Follow(path string) *Injector {
	in := &Injector{}
	in.plan.Store(&Plan{})
	in.load(path)
	go func() {
		for range time.Tick(pollInterval) {
			in.load(path)
		}
	}()
	return in
}

func (in *Injector) load(path string) {
	var plan Plan
	if text, err := os.ReadFile(path); err == nil && json.Unmarshal(text, &plan) == nil {
		in.plan.Store(&plan)
	}
}

// Dial connects to a peer by its route.
func (in *Injector) Dial(ctx context.Context, address string) (net.Conn, error) {
	if relay, routed := in.plan.Load().Routes[address]; routed {
		address = relay
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// Skew is how wrong the wall clock is.
func (in *Injector) Skew() time.Duration { return in.plan.Load().Skew }

// BeforeWrite fails or waits as the disk would.
func (in *Injector) BeforeWrite() error {
	for {
		switch in.plan.Load().Disk {
		case DiskFull:
			return syscall.ENOSPC
		case DiskFailing:
			return syscall.EIO
		case DiskHung:
			time.Sleep(pollInterval)
		default:
			return nil
		}
	}
}
