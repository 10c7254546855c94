package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// PeerMarker is the first byte of a connection from another node. No client starts with it.
const PeerMarker byte = 0xFF

// Config describes a server. Only Backend is required.
type Config struct {
	Backend Backend
	// TLS, if set, is required of every client.
	TLS *tls.Config
	// Peer takes over a connection that began with PeerMarker, of which nothing more has been read.
	// It is called on a goroutine of the connection's own, also while no client is being taken.
	Peer func(net.Conn)
	// MaxClients defaults to DefaultMaxClients. It is lowered to fit the limit on open files.
	MaxClients int
	Logger     *slog.Logger
}

// Server serves clients, and passes on peers, from any number of listeners.
type Server struct {
	config  Config
	limits  limits
	started time.Time

	unsent, unparsed, held budget
	turnstile              *turnstile

	draining                    atomic.Bool
	accepted, rejected, evicted atomic.Uint64
	holds                       atomic.Int64
	lastWarning                 atomic.Int64
	commands                    [16]commandCounter // several, so that cores do not fight over one
	uninvited                   chan struct{}      // a slot for each connection in turnAway

	mu        sync.Mutex
	conns     map[*Conn]struct{}
	lastID    uint64
	listeners []net.Listener
	closed    bool
	drained   chan struct{} // closed once draining has left no connection
}

// commandCounter fills a cache line.
type commandCounter struct {
	atomic.Uint64
	_ [56]byte
}

// Stats are a server's counts, of which the unsigned ones only grow.
type Stats struct {
	Clients     int // open connections
	MaxClients  int
	Waiting     int // clients with a held reply
	HeldReplies int
	Accepted    uint64
	Rejected    uint64 // turned away, as the server was full or shutting down
	Evicted     uint64 // disconnected for passing a limit on memory
	Commands    uint64
	Uptime      time.Duration
}

// New returns a server that is ready to Serve.
func New(config Config) *Server { return newServer(config, defaultLimits) }

func newServer(config Config, limits limits) *Server {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.MaxClients = cmp.Or(config.MaxClients, DefaultMaxClients)
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) == nil && files.Cur < uint64(config.MaxClients)+reservedFiles {
		config.MaxClients = min(config.MaxClients, max(int(files.Cur)-reservedFiles, int(files.Cur)/2))
	}
	return &Server{
		config:    config,
		limits:    limits,
		started:   time.Now(),
		unsent:    budget{limit: limits.allUnsent, reason: "clients have too many unread replies"},
		unparsed:  budget{limit: limits.allUnparsed, reason: "clients have too many unfinished commands"},
		held:      budget{limit: limits.allHeld, reason: "clients have too many held replies"},
		turnstile: newTurnstile(),
		uninvited: make(chan struct{}, maxUninvited),
		conns:     map[*Conn]struct{}{},
		drained:   make(chan struct{}),
	}
}

// Serve accepts TCP or Unix connections until the listener is closed. It returns nil if Shutdown
// closed it.
func (s *Server) Serve(listener net.Listener) error {
	s.mu.Lock()
	s.listeners = append(s.listeners, listener)
	if s.closed {
		_ = listener.Close()
	}
	s.mu.Unlock()
	for {
		accepted, err := listener.Accept()
		switch {
		case err == nil:
			s.admit(accepted)
		case !errors.Is(err, net.ErrClosed):
			// Running out of files or buffers passes.
			s.warn("cannot accept a connection", slog.Any("error", err))
			time.Sleep(10 * time.Millisecond)
		case s.draining.Load():
			return nil
		default:
			return err
		}
	}
}

// Shutdown turns new clients away, answers the commands that have been read, and closes each
// client's connection. Peers are accepted until then; the listeners close last. If ctx ends first,
// the remaining clients are cut off.
func (s *Server) Shutdown(ctx context.Context) error {
	s.mu.Lock()
	if !s.draining.Swap(true) && len(s.conns) == 0 {
		close(s.drained)
	}
	s.mu.Unlock()
	for _, conn := range s.Conns() {
		conn.drain()
	}

	var err error
	select {
	case <-s.drained:
	case <-ctx.Done():
		for _, conn := range s.Conns() {
			conn.Kill()
			err = ctx.Err()
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
	return err
}

// Conns lists the clients' connections, oldest first.
func (s *Server) Conns() []*Conn {
	s.mu.Lock()
	conns := slices.Collect(maps.Keys(s.conns))
	s.mu.Unlock()
	slices.SortFunc(conns, func(a, b *Conn) int { return cmp.Compare(a.id, b.id) })
	return conns
}

// Stats returns the current counts.
func (s *Server) Stats() Stats {
	waiting := s.held.users()
	var commands uint64
	for i := range s.commands {
		commands += s.commands[i].Load()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return Stats{
		Waiting:     waiting,
		Clients:     len(s.conns),
		MaxClients:  s.config.MaxClients,
		HeldReplies: int(s.holds.Load()),
		Accepted:    s.accepted.Load(),
		Rejected:    s.rejected.Load(),
		Evicted:     s.evicted.Load(),
		Commands:    commands,
		Uptime:      s.now(),
	}
}

// register counts a connection as a client's, unless none is being taken.
func (s *Server) register(conn *Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining.Load() || len(s.conns) >= s.config.MaxClients {
		return false
	}
	s.lastID++
	conn.id = s.lastID
	s.conns[conn] = struct{}{}
	s.noteCrowd()
	return true
}

func (s *Server) unregister(conn *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, conn)
	s.noteCrowd()
	if s.draining.Load() && len(s.conns) == 0 {
		close(s.drained)
	}
}

// noteCrowd spares a server without peers the turnstile, since it has no heartbeats to protect.
func (s *Server) noteCrowd() {
	s.turnstile.crowded.Store(s.config.Peer != nil && len(s.conns) > crowdClients)
}

// now reads the monotonic clock, as the time since the server was made.
func (s *Server) now() time.Duration { return time.Since(s.started) }

// warn logs at most once a second, so that clients cannot flood the log.
func (s *Server) warn(message string, attributes ...slog.Attr) {
	second := int64(s.now()/time.Second) + 1
	if s.lastWarning.Swap(second) != second {
		s.config.Logger.LogAttrs(context.Background(), slog.LevelWarn, message, attributes...)
	}
}
