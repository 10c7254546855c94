package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"sluice/internal/heap"
	"sluice/internal/memory"
	"sluice/resp/command"
	"sluice/resp/server"
)

const drainTimeout = 5 * time.Second

type serveCommand struct {
	Listen    hostPort    `default:"${address}" placeholder:"ADDR" help:"Address for clients and peers (default: ${default})."`
	Advertise nodeAddress `placeholder:"ADDR" help:"Address at which others reach this node, if that is not --listen."`
	Memory    bool        `help:"Keep nothing on disk."`

	Cluster clusterFlags `embed:""`
	Proxy   proxyFlags   `embed:""`
	Observe observeFlags `embed:""`

	Security securityFlags `embed:""`
	NoAuth   bool          `group:"Security" help:"Serve beyond loopback without a password or a cluster secret."`

	MaxMemory     *byteSize     `group:"Limits" placeholder:"SIZE" help:"Memory for keys and values; 0 is no limit (default: half of the machine's or container's)."`
	MaxClients    int           `group:"Limits" default:"${max_clients}" help:"Connections at once."`
	ScriptTimeout time.Duration `group:"Limits" default:"${script_timeout}" help:"How long a script may run."`
}

func (*serveCommand) Help() string {
	return `Examples:

    sluice serve
    sluice serve --memory
    sluice serve --listen 127.0.0.1:7001 --data-dir n1 --peers 127.0.0.1:7001,127.0.0.1:7002,127.0.0.1:7003
    sluice serve --listen 127.0.0.1:7004 --data-dir n4 --join 127.0.0.1:7001
    sluice serve --redis redis://127.0.0.1:6379`
}

// site is what every kind of engine is started with.
type site struct {
	command.Settings
	address  string // as others reach the node
	security security
	hub      *command.Hub
	observer command.Observer
	report   func() []byte // for the other nodes' pages; may be nil
	logger   *slog.Logger
}

// engine is a running command.Engine. Only stop is always set.
type engine struct {
	command.Engine
	stop     func() error
	peer     func(net.Conn)
	handOver func() // called before clients are drained
	failed   <-chan struct{}
	failure  func() error
}

func (s *serveCommand) Run(ctx context.Context) (err error) {
	if err := s.check(); err != nil {
		return err
	}
	site := site{hub: command.NewHub(), observer: command.Unobserved{}, logger: s.Observe.logger()}
	slog.SetDefault(site.logger)
	if site.Settings, err = s.settings(); err != nil {
		return err
	}
	if site.security, err = s.Security.load(); err != nil {
		return err
	}
	listener, err := s.listen(&site)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	monitor, err := s.openMonitor(&site, listener.Addr().(*net.TCPAddr))
	if err != nil {
		return err
	}
	defer monitor.close()
	engine, err := s.start(&site)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, engine.stop()) }()
	go heap.Pace(ctx, func() int64 { return engine.Status().DataBytes })

	clients := server.New(server.Config{
		TLS: site.security.tls, Peer: engine.peer, MaxClients: s.MaxClients, Logger: site.logger,
		Backend: &command.Frontend{
			Engine: engine.Engine, Hub: site.hub, Observer: site.observer,
			Password: site.security.password, MasterName: s.Cluster.MasterName, Version: version(),
		},
	})
	unserved := make(chan error, 1)
	go func() { unserved <- clients.Serve(listener) }()
	site.logger.Info("serving", "address", site.address, "mode", string(engine.Status().Mode), "version", version())
	monitor.serve(ctx, engine.Engine, clients)
	select {
	case err = <-unserved:
	case <-engine.failed:
		err = engine.failure()
	case <-ctx.Done():
		site.logger.Info("shutting down")
		if engine.handOver != nil {
			engine.handOver()
		}
	}
	drain, cancel := context.WithTimeout(context.Background(), drainTimeout+s.ScriptTimeout)
	defer cancel()
	if err := clients.Shutdown(drain); err != nil {
		site.logger.Warn("cut off clients that did not take their replies", "error", err)
	}
	return err
}

func (s *serveCommand) check() error {
	switch {
	case s.Memory && s.Proxy.given():
		return errors.New("give --memory or --redis, not both")
	case (s.Memory || s.Proxy.given()) && (s.Cluster.clustered() || s.Cluster.DataDir != ""):
		return errors.New("--data-dir, --peers and --join are for a durable node, not for --memory or --redis")
	case s.MaxClients < 1:
		return errors.New("--max-clients must be at least 1")
	case s.ScriptTimeout < time.Millisecond || s.ScriptTimeout > time.Minute:
		return errors.New("--script-timeout must be from 1ms to 1m")
	}
	return s.Cluster.check()
}

// settings leaves half of the memory for buffers, the collector's headroom, and the second copy of
// the state that a follower holds while it loads a snapshot.
func (s *serveCommand) settings() (command.Settings, error) {
	settings := command.Settings{ScriptTimeout: s.ScriptTimeout}
	if s.MaxMemory != nil {
		settings.MaxMemory = int64(*s.MaxMemory)
		return settings, nil
	}
	available, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	if err != nil {
		return settings, fmt.Errorf("cannot tell how much memory there is; give --max-memory: %w", err)
	}
	settings.MaxMemory = int64(available / 2)
	return settings, nil
}

// listen refuses to face a network unprotected, and works out the node's address.
func (s *serveCommand) listen(site *site) (net.Listener, error) {
	local, err := net.ResolveTCPAddr("tcp", string(s.Listen))
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	switch exposed := !local.IP.IsLoopback() && !s.NoAuth; {
	case exposed && site.security.password == "":
		return nil, fmt.Errorf("%s is beyond loopback, so clients need a password: give --password-file, or --no-auth to do without", s.Listen)
	case exposed && site.security.secret == "" && s.Cluster.clustered():
		return nil, fmt.Errorf("%s is beyond loopback, so the cluster needs a secret: give --cluster-secret-file, or --no-auth to do without", s.Listen)
	case site.security.tls != nil && site.security.tls.Certificates == nil:
		return nil, errors.New("--tls-ca needs --tls-cert and --tls-key on a node")
	}
	listener, err := net.ListenTCP("tcp", local)
	if err != nil {
		return nil, fmt.Errorf("cannot listen: %w", err)
	}
	if site.address, err = s.ownAddress(listener.Addr().(*net.TCPAddr)); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func (s *serveCommand) start(site *site) (engine, error) {
	switch {
	case s.Proxy.given():
		return s.Proxy.start(site)
	case s.Memory:
		node := memory.Start(memory.Config{Settings: site.Settings, Address: site.address, Hub: site.hub, Observer: site.observer})
		return engine{Engine: node, stop: func() error { node.Stop(); return nil }}, nil
	}
	return s.Cluster.start(site)
}
