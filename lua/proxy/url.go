package proxy

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/redis/go-redis/v9"
)

// target is the Redis that a URL names.
type target struct {
	name     string         // the URL without its secrets
	server   *redis.Options // how to speak to any server that holds data
	seeds    []string       // where to ask for the layout
	sentinel *redis.FailoverOptions
}

// The parser's own errors quote parts of the URL, which may be the password.
var errMalformedURL = errors.New("it is not of the form redis://[user:password@]host[:port][/db], or rediss:// for TLS, or unix:///path" +
	" (in a password, write each of % / ? # @ and space as %XX)")

func parseTarget(text string) (*target, error) {
	u, err := url.Parse(text)
	if err != nil || u.Opaque != "" || u.Fragment != "" || u.Scheme != "unix" && (u.Hostname() == "" || strings.Contains(u.Path, "@")) {
		return nil, errMalformedURL
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, errMalformedURL
	}
	t := &target{name: (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()}
	kept := url.Values{}
	for name, values := range query {
		switch {
		case name == "db" || name == "client_name" || name == "skip_verify":
			kept[name] = values
		case name == "addr" || name == "master_name" || name == "username" || name == "password":
		case name == "tls_ca" || name == "tls_cert" || name == "tls_key":
			if u.Scheme != "rediss" {
				return nil, fmt.Errorf("%s needs a rediss:// URL", name)
			}
		case u.User == nil && strings.Contains(u.RawQuery, "@"):
			return nil, errMalformedURL
		default:
			return nil, errors.New("it has an option other than addr, master_name, username, password, db, client_name, tls_ca, tls_cert, tls_key and skip_verify")
		}
	}
	u.RawQuery = kept.Encode()
	if t.server, err = redis.ParseURL(u.String()); err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "redis: "))
	}
	t.seeds = append([]string{t.server.Addr}, query["addr"]...)
	for _, addr := range query["addr"] {
		if _, _, err := net.SplitHostPort(addr); err != nil {
			return nil, errors.New("addr must be host:port")
		}
	}
	if master := query.Get("master_name"); master != "" {
		t.sentinel = &redis.FailoverOptions{
			MasterName: master, SentinelAddrs: t.seeds, SentinelUsername: t.server.Username, SentinelPassword: t.server.Password,
		}
		t.seeds = t.seeds[:1]
	}
	if query.Has("password") || query.Has("username") {
		t.server.Username, t.server.Password = query.Get("username"), query.Get("password")
	}
	return t, loadCertificates(t.server.TLSConfig, query)
}

func loadCertificates(config *tls.Config, query url.Values) error {
	if file := query.Get("tls_ca"); file != "" {
		pem, err := os.ReadFile(file)
		if err != nil {
			return fmt.Errorf("tls_ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("tls_ca: %s holds no PEM certificate", file)
		}
	}
	if file, key := query.Get("tls_cert"), query.Get("tls_key"); file+key != "" {
		certificate, err := tls.LoadX509KeyPair(file, cmp.Or(key, file))
		if err != nil {
			return fmt.Errorf("tls_cert and tls_key: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return nil
}
