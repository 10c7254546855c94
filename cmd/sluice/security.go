package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"sluice/cluster/peer"
)

// securityFlags are shared by a node and the commands that talk to one.
type securityFlags struct {
	Password          string `group:"Security" placeholder:"TEXT" help:"Password of clients and of the status page."`
	PasswordFile      string `group:"Security" placeholder:"FILE" help:"File that holds the password."`
	ClusterSecret     string `group:"Security" placeholder:"TEXT" help:"Secret that nodes and operators' commands prove to each other."`
	ClusterSecretFile string `group:"Security" placeholder:"FILE" help:"File that holds the cluster secret."`
	TLSCert           string `group:"Security" placeholder:"FILE" name:"tls-cert" help:"Certificate chain, in PEM. Turns on TLS for clients and between nodes."`
	TLSKey            string `group:"Security" placeholder:"FILE" name:"tls-key" help:"The certificate's key, in PEM."`
	TLSCA             string `group:"Security" placeholder:"FILE" name:"tls-ca" help:"Authorities that nodes' certificates are checked against (default: the system's)."`
}

// security is what the flags come to.
type security struct {
	password, secret string
	tls              *tls.Config // nil without TLS
}

func (f *securityFlags) load() (s security, err error) {
	if s.password, err = readSecret("password", f.Password, f.PasswordFile); err != nil {
		return s, err
	}
	if s.secret, err = readSecret("cluster-secret", f.ClusterSecret, f.ClusterSecretFile); err != nil {
		return s, err
	}
	if s.secret != "" && s.secret == s.password {
		return s, errors.New("--cluster-secret must differ from --password, or any client could act as a node")
	}
	s.tls, err = f.loadTLS()
	return s, err
}

// credentials falls back on the password, so that a lone node's backup is never open to all.
func (s *security) credentials() peer.Credentials {
	return peer.Credentials{Secret: cmp.Or(s.secret, s.password), TLS: s.tls}
}

func (f *securityFlags) loadTLS() (*tls.Config, error) {
	if f.TLSCert == "" && f.TLSKey == "" && f.TLSCA == "" {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if (f.TLSCert == "") != (f.TLSKey == "") {
		return nil, errors.New("--tls-cert and --tls-key go together")
	}
	if f.TLSCert != "" {
		chain, err := readPEM("tls-cert", f.TLSCert)
		if err != nil {
			return nil, err
		}
		key, err := readPEM("tls-key", f.TLSKey)
		if err != nil {
			return nil, err
		}
		certificate, err := tls.X509KeyPair(chain, key)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	if f.TLSCA != "" {
		authorities, err := readPEM("tls-ca", f.TLSCA)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("--tls-ca: %s holds no PEM certificate", f.TLSCA)
		}
	}
	return config, nil
}
