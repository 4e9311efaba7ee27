//go:build !linux

package testdb

import "os/exec"

// Server binaries are started only on Linux, and only Linux can tie a child to
// its parent.

func runAsNobody(*exec.Cmd) {}

func dieWithParent(*exec.Cmd) {}
