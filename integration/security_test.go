package integration_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sluice/internal/testbed"
)

const (
	password = "a-password-for-clients"
	secret   = "a-secret-for-the-nodes-alone"
)

// certificate makes one for loopback, and returns the flags that use it and a client's settings.
func certificate(t *testing.T) ([]string, *tls.Config) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	testbed.Check(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	testbed.Check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	testbed.Check(t, err)
	certText := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	certFile, keyFile := fileOf(t, certText), fileOf(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certText)
	return []string{"--tls-cert", certFile, "--tls-key", keyFile, "--tls-ca", certFile}, &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}
}

func fileOf(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	testbed.Check(t, os.WriteFile(path, content, 0o600))
	return path
}

func showsNoSecret(t *testing.T, where, text string) {
	t.Helper()
	if strings.Contains(text, password) || strings.Contains(text, secret) {
		t.Errorf("%s shows a secret: %s", where, text)
	}
}

func TestAPasswordIsNeededAndNeverShown(t *testing.T) {
	inParallel(t)
	c := testbed.NewCluster(t, 3, "--password-file", fileOf(t, []byte(password+"\n")), "--log-level", "debug")
	for _, n := range c.Nodes {
		n.Password, n.Env = password, []string{"SLUICE_CLUSTER_SECRET=" + secret}
	}
	c.Start()
	n := c.Follower()
	guest := testbed.Dial(t, n.Addr)
	guest.Expect("CL.THROTTLE k 0 1 3600", "-NOAUTH ...")
	guest.Expect("AUTH "+secret, "-WRONGPASS ...")
	guest.Expect("HELLO 3 AUTH default wrong", "-WRONGPASS ...")
	guest.Expect("GET k", "-NOAUTH ...")
	guest.Expect("HELLO 3 AUTH default "+password, "[server ...")
	guest.Expect("CL.THROTTLE k 0 1 3600", "[0 ...")
	for _, line := range []string{"INFO everything", "CONFIG GET *", "CLIENT LIST", "AUTH nobody " + password} {
		showsNoSecret(t, line, guest.Do(strings.Fields(line)...).String())
	}
	for _, n := range c.Nodes {
		n.Term()
		showsNoSecret(t, "the log", n.Log())
	}
}

func TestAClientsPasswordDoesNotMakeAPeer(t *testing.T) {
	inParallel(t)
	c := testbed.StartCluster(t, 3, "--password", password, "--cluster-secret", secret)
	leader, file := c.Leader(), filepath.Join(t.TempDir(), "backup")
	for _, proof := range [][]string{{"--password", password}, {"--password", password, "--cluster-secret", password}} {
		for _, command := range [][]string{
			{"remove", c.Follower().Addr, "--addr", leader.Addr},
			{"backup", file, "--addr", leader.Addr},
			testbed.NewNode(t, "--join", leader.Addr).Args,
		} {
			showsNoSecret(t, "an error", sluiceRefuses(t, "secret", slices.Concat(command, proof)...))
		}
	}
	c.Settle()
	sluice(t, "backup", file, "--addr", leader.Addr, "--password", password, "--cluster-secret", secret)
}

func TestTheClusterSecretIsNeverSent(t *testing.T) {
	inParallel(t)
	n := testbed.StartNode(t, "--cluster-secret", secret)
	tap, err := net.Listen("tcp", testbed.FreeAddr(t))
	testbed.Check(t, err)
	defer func() { _ = tap.Close() }()
	var sent, answered bytes.Buffer
	var copying sync.WaitGroup
	node := n.Dial().Conn.Conn
	record := func(to, from net.Conn, seen *bytes.Buffer) {
		_, _ = io.Copy(to, io.TeeReader(from, seen))
		_ = to.Close()
	}
	copying.Go(func() {
		if caller, err := tap.Accept(); err == nil {
			copying.Go(func() { record(caller, node, &answered) })
			record(node, caller, &sent)
		}
	})
	// The command's outcome does not matter: its handshake is the one that nodes use.
	testbed.Exec(t, testbed.Binary(t), "transfer", "--addr", tap.Addr().String(), "--cluster-secret", secret)
	copying.Wait()
	if sent.Len() == 0 || answered.Len() == 0 {
		t.Fatal("there was no handshake")
	}
	showsNoSecret(t, "the handshake", sent.String()+answered.String())
}

func TestTLSForClientsAndBetweenNodes(t *testing.T) {
	inParallel(t)
	flags, config := certificate(t)
	c := testbed.NewCluster(t, 3, flags...)
	for _, n := range c.Nodes {
		n.TLS = config
	}
	c.Start()
	leader := c.Leader()
	if reply, err := testbed.Dial(t, leader.Addr).Call("INCR", "plain"); err == nil {
		t.Errorf("a client without TLS got %v", reply)
	}
	sluice(t, append([]string{"transfer", "--addr", leader.Addr}, flags...)...)
	strangers, _ := certificate(t)
	sluiceRefuses(t, "certificate", append([]string{"transfer", "--addr", leader.Addr}, strangers...)...)

	leader = c.Leader()
	load := startTraffic(t, c.Others(leader)...)
	leader.Kill()
	load.chargedOnce(c.Follower())
}

func TestBeyondLoopbackANodeNeedsAPasswordAndAClusterASecret(t *testing.T) {
	inParallel(t)
	// Each node gets a network namespace with no interface, where listening on every address exposes nothing.
	launch := func(flags string) *testbed.Process {
		p := inNamespace(t, "--net", append([]string{testbed.Binary(t)}, words("serve --listen 0.0.0.0:7379 --http off %s", flags)...))
		p.Launch()
		return p
	}
	const cluster = " --advertise 127.0.0.1:7379 --peers 127.0.0.1:7379,127.0.0.1:7380,127.0.0.1:7381"
	for flags, needed := range map[string]string{"--memory": "--password", "--password " + password + cluster: "--cluster-secret"} {
		if p := launch(flags); p.Wait() == 0 || !strings.Contains(p.Log(), needed) {
			t.Errorf("%s: want a failure that names %s: %s", flags, needed, p.Log())
		}
	}
	for _, flags := range []string{"--memory --no-auth", "--memory --password " + password} {
		p := launch(flags)
		p.Await(func() error {
			if !strings.Contains(p.Log(), ":7379") {
				return errors.New("it has not said that it serves")
			}
			return nil
		})
		p.Term()
	}
}
