package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"os"
	"strings"

	"sluice/internal/metrics"
	"sluice/internal/web"
	"sluice/resp/command"
	"sluice/resp/server"
)

// httpOffset is how far above a node's own port its pages are by default.
const httpOffset = 1000

type observeFlags struct {
	HTTP      string     `group:"Monitoring" name:"http" placeholder:"ADDR|off" help:"Address of the status page, metrics and health checks (default: loopback, port + 1000)."`
	HTTPHosts []hostName `group:"Monitoring" name:"http-hosts" placeholder:"NAME" help:"Host names that the page answers to, beside the node's own, localhost and IP addresses."`
	LogFormat string     `group:"Monitoring" enum:"text,json" default:"text" help:"Form of the log: text or json."`
	LogLevel  slog.Level `group:"Monitoring" default:"info" help:"Least level logged: debug, info, warn or error."`
}

func (f *observeFlags) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: f.LogLevel}
	if f.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

// monitor is a node's HTTP side. With --http off it has neither recorder nor listener.
type monitor struct {
	config   web.Config
	listener net.Listener
	url      string
}

// openMonitor gives the site its observer. It binds before the engine starts, so that a wrong
// --http leaves no data directory behind.
func (s *serveCommand) openMonitor(site *site, own *net.TCPAddr) (*monitor, error) {
	address := strings.TrimSpace(s.Observe.HTTP)
	if strings.EqualFold(address, "off") {
		return &monitor{}, nil
	}
	recorder := metrics.NewRecorder()
	site.observer, site.report = recorder, func() []byte { return web.EncodeReport(recorder) }
	m := &monitor{config: web.Config{
		Recorder: recorder, Version: version(), Password: site.security.password, Logger: site.logger,
		Hosts: []string{site.address, string(s.Listen), address},
	}}
	for _, name := range s.Observe.HTTPHosts {
		m.config.Hosts = append(m.config.Hosts, string(name))
	}
	if address == "" {
		if err := m.listenBeside(own, strings.HasSuffix(string(s.Listen), ":0")); err != nil {
			site.logger.Warn("going on without the status page, metrics and health checks; give --http ADDR, or --http off", "error", err)
		}
		return m, nil
	}
	local, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--http takes an address such as 127.0.0.1:8379, or off: %w", err)
	}
	var certified *tls.Config
	if !local.IP.IsLoopback() {
		if site.security.password == "" && !s.NoAuth {
			return nil, fmt.Errorf("--http %s is beyond loopback, and the page shows keys: give --password-file, or --no-auth to do without", address)
		}
		certified = site.security.tls // or the page would send the clients' password in the clear
	}
	if err := m.listen(local, certified); err != nil {
		return nil, fmt.Errorf("--http: %w", err)
	}
	return m, nil
}

// listenBeside takes the default address. A node on any free port gets another for its pages.
func (m *monitor) listenBeside(own *net.TCPAddr, anyPort bool) error {
	local := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: own.Port + httpOffset}
	if own.IP.IsLoopback() {
		local.IP = own.IP
	}
	if anyPort {
		local.Port = 0
	}
	if local.Port > math.MaxUint16 {
		return fmt.Errorf("port %d + %d is out of range", own.Port, httpOffset)
	}
	return m.listen(local, nil)
}

func (m *monitor) listen(local *net.TCPAddr, certified *tls.Config) error {
	listener, err := net.ListenTCP("tcp", local)
	if err != nil {
		return err
	}
	m.listener, m.url = listener, "http://"+listener.Addr().String()
	if certified != nil {
		m.listener, m.url = tls.NewListener(listener, certified), "https://"+listener.Addr().String()
	}
	return nil
}

func (m *monitor) serve(ctx context.Context, engine command.Engine, clients *server.Server) {
	config := m.config
	if config.Recorder != nil {
		go config.Recorder.Run(ctx)
	}
	if m.listener == nil {
		return
	}
	node := metrics.Node{Version: config.Version, Status: engine.Status, Clients: clients.Stats}
	if proxy, ok := engine.(interface{ RedisErrors() uint64 }); ok {
		node.RedisErrors = proxy.RedisErrors
	}
	if member, ok := engine.(interface{ Reports() map[string][]byte }); ok {
		config.Reports = member.Reports
	}
	config.Engine, config.Metrics = engine, config.Recorder.Handler(node)
	config.Logger.Info("status page and metrics", "url", m.url)
	go func() {
		if err := web.NewServer(ctx, config).Serve(m.listener); !errors.Is(err, net.ErrClosed) {
			config.Logger.Error("the status page, metrics and health checks have stopped", "error", err)
		}
	}()
}

func (m *monitor) close() {
	if m.listener != nil {
		_ = m.listener.Close() // the process is ending
	}
}
