//go:build (amd64 || arm64) && !race

package server

import (
	"syscall"
	"unsafe"
)

// These calls never block, so they need not tell the scheduler, which would hand the processor to
// another thread during a slow one. The socket calls also skip the kernel's file layer.

func readNow(fd uintptr, buf []byte) (int, error) {
	return transfer(syscall.SYS_RECVFROM, fd, buf, 0)
}

func writeNow(fd uintptr, data []byte) (int, error) {
	return transfer(syscall.SYS_SENDTO, fd, data, syscall.MSG_NOSIGNAL)
}

func transfer(call, fd uintptr, buf []byte, flags uintptr) (int, error) {
	n, _, errno := syscall.RawSyscall6(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(buf))), uintptr(len(buf)), flags, 0, 0)
	if errno != 0 {
		return -1, errno
	}
	return int(n), nil
}
