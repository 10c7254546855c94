// Package inprocess runs a memory node inside a test's own process.
package inprocess

import (
	"context"
	"net"
	"testing"

	"sluice/internal/memory"
	"sluice/resp/command"
	"sluice/resp/server"
)

// Options change a node from the default.
type Options struct {
	command.Settings
	Password string
	Observer command.Observer
}

// Start serves on a loopback port until the test ends, and returns the address.
func Start(t testing.TB, options Options) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if options.Observer == nil {
		options.Observer = command.Unobserved{}
	}
	address, hub := listener.Addr().String(), command.NewHub()
	engine := memory.Start(memory.Config{Settings: options.Settings, Address: address, Hub: hub, Observer: options.Observer})
	clients := server.New(server.Config{Backend: &command.Frontend{
		Engine: engine, Hub: hub, Observer: options.Observer, Password: options.Password, MasterName: "sluice",
	}})
	served := make(chan error, 1)
	go func() { served <- clients.Serve(listener) }()
	t.Cleanup(func() {
		if err := clients.Shutdown(context.Background()); err != nil {
			t.Error(err)
		}
		if err := <-served; err != nil {
			t.Error(err)
		}
		engine.Stop()
	})
	return address
}
