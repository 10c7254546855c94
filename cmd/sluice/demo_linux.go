package main

import "syscall"

// demoChildAttributes keep Ctrl-C for the demo itself, and end a node even if the demo is killed.
func demoChildAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
