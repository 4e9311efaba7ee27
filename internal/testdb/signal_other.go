//go:build !unix

package testdb

import "syscall"

// Only Unix can pause a process. The tests that do so also need a private server,
// and are skipped elsewhere.
const (
	pauseSignal  = syscall.Signal(0)
	resumeSignal = syscall.Signal(0)
)
