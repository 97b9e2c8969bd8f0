//go:build !linux

package testcluster

import "os/exec"

func endWithParent(*exec.Cmd) {}
