package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"sluice/internal/memory"
	"sluice/resp/command"
	"sluice/resp/server"
)

const drainTimeout = 5 * time.Second

type serveCommand struct {
	Listen        string        `default:"127.0.0.1:7379" help:"Address for clients and peers."`
	Memory        bool          `help:"Keep nothing on disk."`
	HTTP          string        `name:"http" placeholder:"ADDR|off" help:"Address of the status page, metrics and health checks (default: loopback, port + 1000)."`
	Password      string        `help:"Password that clients must give."`
	MaxMemory     int64         `help:"Memory for keys and values."`
	ScriptTimeout time.Duration `default:"1s" help:"How long a script may run."`
}

func (s *serveCommand) Run(ctx context.Context) error {
	if !s.Memory {
		return errors.New("only --memory is built so far")
	}
	listener, err := net.Listen("tcp", s.Listen)
	if err != nil {
		return fmt.Errorf("cannot listen: %w", err)
	}
	hub := command.NewHub()
	engine := memory.Start(memory.Config{
		Settings: command.Settings{MaxMemory: s.MaxMemory, ScriptTimeout: s.ScriptTimeout},
		Address:  listener.Addr().String(), Hub: hub, Observer: command.Unobserved{},
	})
	defer engine.Stop()
	clients := server.New(server.Config{Backend: &command.Frontend{
		Engine: engine, Hub: hub, Observer: command.Unobserved{}, Password: s.Password, MasterName: "sluice",
	}})
	failed := make(chan error, 1)
	go func() { failed <- clients.Serve(listener) }()
	slog.Info("serving", "address", listener.Addr().String())
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	return clients.Shutdown(drain)
}
