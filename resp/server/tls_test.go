package server

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"
)

func tlsConfigs(t *testing.T) (server, client *tls.Config) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	certificate, err := x509.ParseCertificate(der)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}},
		&tls.Config{RootCAs: roots, ServerName: "localhost"}
}

func (s *testServer) dialTLS(config *tls.Config) *client {
	secure := tls.Client(s.dial().halfCloser, config)
	return &client{secure, s.t, bufio.NewReader(secure)}
}

func TestTLSClientsAreServedLikeOthers(t *testing.T) {
	serverTLS, clientTLS := tlsConfigs(t)
	s := start(t, Config{TLS: serverTLS, Peer: echoPeer}, defaultLimits)
	checkLongPipeline(s.dialTLS(clientTLS))
	checkOrder(s.dialTLS(clientTLS), 1)
	s.dialTLS(clientTLS).send("PUSH\r\n").expect("+OK\r\n+pushed\r\n")
	s.expectPeersWelcome()
	held := s.dialTLS(clientTLS).send("a\r\nHOLD 60000\r\n").expect("+a\r\n")
	must(t, s.shutdown())
	held.expect(cutShort).expectEnd()
}

func TestAMismatchOverTLSIsExplained(t *testing.T) {
	serverTLS, clientTLS := tlsConfigs(t)
	start(t, Config{TLS: serverTLS}, defaultLimits).dial().send("a\r\n").expect("-" + errNeedsTLS + "\r\n").expectEnd()
	plain := start(t, Config{}, defaultLimits)
	if _, err := plain.dialTLS(clientTLS).Write([]byte("a\r\n")); err == nil || isTimeout(err) {
		t.Errorf("a handshake with a plain server gave %v, want a failure", err)
	}
}

func TestAFullServerTellsTLSClients(t *testing.T) {
	serverTLS, clientTLS := tlsConfigs(t)
	s := start(t, Config{TLS: serverTLS, MaxClients: 1}, defaultLimits)
	s.dialTLS(clientTLS).send("a\r\n").expect("+a\r\n")
	s.dialTLS(clientTLS).send("a\r\n").expect("-" + errFull + "\r\n").expectEnd()
}
