package testbed

import (
	"net"
	"strconv"
)

// FreeRun is FreeAddr for several ports in a row. It returns the first address.
func FreeRun(t T, count int) string {
	t.Helper()
	for range 100 {
		addr := FreeAddr(t)
		first, _ := strconv.Atoi(Port(addr))
		free := first%HTTPOffset+count <= HTTPOffset
		for port := first + 1; free && port < first+count; port++ {
			claim, err := net.ListenPacket("udp", loopback(port))
			if err == nil {
				t.Cleanup(func() { _ = claim.Close() })
			}
			free = err == nil && canListen(port) && canListen(port+HTTPOffset)
		}
		if free {
			return addr
		}
	}
	t.Fatalf("no %d free ports in a row on loopback", count)
	return ""
}
