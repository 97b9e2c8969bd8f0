package testcluster

import (
	"os/exec"
	"syscall"
)

// endWithParent leaves no server behind when a test panics or times out.
func endWithParent(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
