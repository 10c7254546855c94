//go:build !linux || !(amd64 || arm64) || race

package server

import "syscall"

// The race detector needs these calls, which tell it that a socket orders its two ends.

func readNow(fd uintptr, buf []byte) (int, error) { return syscall.Read(int(fd), buf) }

func writeNow(fd uintptr, data []byte) (int, error) { return syscall.Write(int(fd), data) }
