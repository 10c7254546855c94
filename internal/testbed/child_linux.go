package testbed

import "syscall"

// childAttributes makes a child die with the test, also one that is killed or times out.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
