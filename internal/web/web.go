// Package web is a node's HTTP side: the status page, metrics and health checks.
package web

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"embed"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"sluice/internal/metrics"
	"sluice/resp/command"
)

//go:embed page
var page embed.FS

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Config sets up the server.
type Config struct {
	Engine   command.Engine
	Recorder *metrics.Recorder
	// Reports gives EncodeReport's result on each other node. It is nil outside a cluster.
	Reports func() map[string][]byte
	Metrics http.Handler
	Version string

	// Password, if set, guards the page and its data.
	Password string
	// Hosts are the names that the page answers to, beside localhost and IP addresses. A port is ignored.
	Hosts  []string
	Logger *slog.Logger
}

// NewServer returns a server that is ready to Serve. Once ctx ends, it calls the node unready.
func NewServer(ctx context.Context, config Config) *http.Server {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", config.Metrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { say(w, http.StatusOK, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if ctx.Err() != nil {
			say(w, http.StatusServiceUnavailable, "the node is shutting down")
		} else if problem := config.Engine.Status().Problem; problem != "" {
			say(w, http.StatusServiceUnavailable, problem)
		} else {
			say(w, http.StatusOK, "ok")
		}
	})
	mux.Handle("GET /status.json", config.guard(&overviews{config: &config}))
	for path, file := range map[string]string{"{$}": "index.html", "page.css": "page.css", "page.js": "page.js", "icon.svg": "icon.svg"} {
		mux.Handle("GET /"+path, config.guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.ServeFileFS(w, r, page, "page/"+file)
		})))
	}

	var open atomic.Int64
	return &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", contentPolicy)
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
			w.Header().Set("Cache-Control", "no-store")
			mux.ServeHTTP(w, r)
		}),
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				open.Add(-1)
			} else if state == http.StateNew && open.Add(1) > maxConnections {
				_ = conn.Close()
			}
		},
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(config.Logger.Handler(), slog.LevelDebug),
	}
}

func say(w http.ResponseWriter, code int, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(code)
	_, _ = fmt.Fprintln(w, text) // fails only if the client has gone
}

// guard protects what shows keys. The name is checked first, so that a browser never asks for the
// password on behalf of a stranger's site.
func (c *Config) guard(next http.Handler) http.Handler {
	want := sha256.Sum256([]byte(c.Password))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch given := sha256.Sum256([]byte(password)); {
		case !c.expects(hostName(r.Host)):
			say(w, http.StatusForbidden, fmt.Sprintf("This page does not answer to the name %q. To allow it, add it to --http-hosts.", hostName(r.Host)))
		case c.Password != "" && subtle.ConstantTimeCompare(given[:], want[:]) != 1:
			w.Header().Set("WWW-Authenticate", `Basic realm="sluice", charset="UTF-8"`)
			say(w, http.StatusUnauthorized, "This page needs the node's password, with any user name.")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// expects stops DNS rebinding, in which a stranger's name is pointed at this node. An IP address
// cannot be rebound.
func (c *Config) expects(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil || name == "localhost" ||
		name != "" && slices.ContainsFunc(c.Hosts, func(host string) bool { return hostName(host) == name })
}

func hostName(hostPort string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: strings.TrimSpace(hostPort)}).Hostname(), "."))
}
