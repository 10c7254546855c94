//go:build !linux

package main

import "syscall"

// demoChildAttributes keep Ctrl-C for the demo itself.
func demoChildAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
