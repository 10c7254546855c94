package proxy_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"sluice/internal/testbed"
)

func TestAWrongURLStopsTheStart(t *testing.T) {
	t.Parallel()
	addr := testbed.FreeAddr(t)
	for url, want := range map[string]string{
		addr:                                         "redis://",
		"me:secret@" + addr:                          "redis://",
		"http://:secret@" + addr:                     "scheme",
		"redis://":                                   "redis://",
		"redis://:secret%zz@" + addr:                 "%XX",
		"redis://me:secret/x@" + addr:                "%XX",
		"redis://me:1/secret@" + addr:                "%XX",
		"redis://me:1#secret@" + addr:                "%XX",
		"redis://me:1?secret@" + addr:                "%XX",
		"redis://:secret@" + addr + "/x":             "database number",
		"redis://:secret@" + addr + "?max_retries=3": "option",
		"redis://" + addr + "?addr=x":                "host:port",
		"redis://" + addr + "?tls_ca=x":              "rediss://",
		"rediss://" + addr + "?tls_ca=absent":        "tls_ca",
	} {
		if err := refusedStart(url, want); err != nil {
			t.Error(err)
		}
	}
}

// limiterUser has the rights that docs/proxy.md lists, on some keys.
const limiterUser = "on >secret2 ~cl:* ~app:* +eval +evalsha +time +get +set +del +unlink +pexpire +zadd +zrem +zrange +zrangebylex +zrevrangebylex" +
	" +hget +hset +hdel +hkeys +hlen +hexists"

func TestPasswordsAndUsers(t *testing.T) {
	onEachFlavor(t, func(t *testing.T, flavor testbed.Flavor) {
		redis := testbed.StartRedis(t, flavor, "--requirepass", "secret/1")
		admin := redis.Dial()
		admin.Must("AUTH", "secret/1")
		admin.Expect("ACL SETUSER limiter "+limiterUser, "OK")
		admin.Expect("ACL SETUSER reader on >secret3 ~* +get", "OK")
		for userinfo, want := range map[string]string{"": "NOAUTH", ":secret9@": "WRONGPASS", "limiter:secret9@": "WRONGPASS", "reader:secret3@": "NOPERM"} {
			if err := refusedStart("redis://"+userinfo+redis.Addr, want); err != nil {
				t.Error(err)
			}
		}
		testbed.Check(t, refusedStart("redis://:secret%2F1@"+redis.Addr+"?addr="+redis.Addr, "lone server"))
		testbed.Check(t, refusedStart("redis://:secret%2F1@"+redis.Addr+"/99", "DB index"))
		startProxy(t, "redis://:secret%2F1@"+redis.Addr).dial().Expect("CL.BUCKET app:k 9 1 1d", "[0 9 8 ...")

		client := startProxy(t, "redis://limiter:secret2@"+redis.Addr).dial()
		expectAll(t, client, "CL.BUCKET app:k 9 1 1d => [0 9 7 ...", "CL.BUCKET other 9 1 1d => -NOPERM ...", "CL.BUCKET app:k 9 1 1d => [0 9 6 ...",
			"CL.ACQUIRE app:s 2 1d a => [0 ...", "CL.ACQUIRE app:s 2 1d b => [0 ...", "CL.ACQUIRE app:s 2 1d c => [1 ...", "CL.RELEASE app:s a => 1", "CL.RELEASE app:s b => 1",
			"CL.POLICY SET p WINDOW 5 365d => OK", "CL.CHECK p ann => [0 5 4 ...", "CL.RESET p ann => 1", "CL.POLICY LIST => [p]", "CL.POLICY DEL p => 1",
			"INCR app:n => -NOPERM ...", "SUBSCRIBE news => -ERR cannot subscribe: NOPERM...")

		admin.Must("ACL", "SETUSER", "limiter", "resetpass", ">changed")
		admin.Must("CLIENT", "KILL", "USER", "limiter")
		client.Expect("CL.BUCKET app:k 9 1 1d", "-CLUSTERDOWN Redis cannot be reached, so the command was not run: WRONGPASS...")
	})
}

func TestSentinelWithAMastersOwnPassword(t *testing.T) {
	t.Parallel()
	group := testbed.StartSentinelGroup(t, testbed.Redis88, 0, 1, 60_000)
	group.Master().Dial().Expect("ACL SETUSER limiter "+limiterUser, "OK")
	startProxy(t, group.URL()+"&username=limiter&password=secret2").dial().Expect("CL.BUCKET other 9 1 1d", "-NOPERM ...")
	testbed.Check(t, refusedStart(group.URL()+"&username=limiter&password=secret9", "WRONGPASS"))
}

// writeCertificate makes one file with a key and a certificate for 127.0.0.1 that is its own authority.
func writeCertificate(t *testing.T) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testbed.Check(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "sluice test"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	testbed.Check(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	testbed.Check(t, err)
	file := filepath.Join(t.TempDir(), "both.pem")
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	testbed.Check(t, os.WriteFile(file, text, 0o600))
	return file
}

func TestTLS(t *testing.T) {
	t.Parallel()
	file, addr := writeCertificate(t), testbed.FreeAddr(t)
	redis := testbed.StartRedis(t, testbed.Redis70, "--tls-port", testbed.Port(addr),
		"--tls-cert-file", file, "--tls-key-file", file, "--tls-ca-cert-file", file, "--tls-auth-clients", "yes")
	redis.AwaitListening(addr)
	testbed.Check(t, refusedStart("rediss://"+addr, "certificate"))
	f := startProxy(t, "rediss://"+addr+"?tls_ca="+file+"&tls_cert="+file+"&tls_key="+file)
	client := f.dial()
	client.Must("HELLO", "3")
	for range 3 { // a connection that Redis has closed is not used
		expectAll(t, client, "CL.BUCKET k 9 1 1d => [0 9 8 ...", "DEL k => 1")
		redis.Dial().Must("CLIENT", "KILL", "TYPE", "normal")
	}
}
