package testbed

import (
	"math/rand/v2"
	"net"
	"strconv"
)

// HTTPOffset is how far above its own port a node serves its pages.
const HTTPOffset = 1000

// FreeAddr reserves a loopback address, and the port HTTPOffset above it, until the test ends.
//
// The ports lie below the range that the kernel gives to outgoing connections, so they stay free
// while a node restarts. Test processes keep off each other's by holding the UDP port of the same number.
func FreeAddr(t T) string {
	t.Helper()
	for range 1000 {
		port := 10_000 + 2*HTTPOffset*rand.IntN(11) + rand.IntN(HTTPOffset)
		claim, err := net.ListenPacket("udp", loopback(port))
		if err != nil {
			continue
		}
		if canListen(port) && canListen(port+HTTPOffset) {
			t.Cleanup(func() { _ = claim.Close() })
			return loopback(port)
		}
		_ = claim.Close()
	}
	t.Fatalf("no free port on loopback")
	return ""
}

// Port returns the port of a host:port address.
func Port(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func canListen(port int) bool {
	// A child forked now would hold the listener, and so the port, until it execs.
	forking.Lock()
	defer forking.Unlock()
	listener, err := net.Listen("tcp", loopback(port))
	return err == nil && listener.Close() == nil
}
