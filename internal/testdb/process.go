package testdb

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// nobody is the user for servers that refuse to run as root.
const nobody = 65534

// A Process is a child that, on Linux, cannot outlive the test binary.
type Process struct {
	proc  *os.Process
	done  chan struct{}
	forks bool // its children are paused and killed with it
}

// Spawn starts cmd, and kills it when the test ends.
func Spawn(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p, err := spawn(cmd)
	check(t, err)
	t.Cleanup(p.Kill)
	return p
}

func spawn(cmd *exec.Cmd) (*Process, error) {
	dieWithParent(cmd)
	done, started := make(chan struct{}), make(chan error)
	go func() {
		// The kernel ties the child to the thread that started it.
		runtime.LockOSThread()
		defer close(done)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return &Process{proc: cmd.Process, done: done}, nil
}

// Done is closed once the process has exited and its output has been read.
func (p *Process) Done() <-chan struct{} { return p.done }

// Pause freezes the process, and waits until it has stopped: its threads run on
// until one of them has received the signal.
func (p *Process) Pause() {
	p.signalFamily(pauseSignal) // so that the second pass misses no child forked meanwhile
	for _, pid := range p.signalFamily(pauseSignal) {
		awaitState(pid, stopped)
	}
}

// Resume undoes Pause.
func (p *Process) Resume() { p.signalFamily(resumeSignal) }

// Kill ends the process as kill -9 does, and waits for that.
func (p *Process) Kill() {
	p.signalFamily(pauseSignal) // so that no member sees another die and shuts down cleanly
	for _, pid := range p.signalFamily(os.Kill) {
		awaitState(pid, zombie)
	}
	<-p.done
}

// Stop sends SIGTERM and waits for the process to exit.
func (p *Process) Stop() { p.stop(syscall.SIGTERM) }

func (p *Process) stop(sig os.Signal) {
	p.Resume()
	_ = p.proc.Signal(sig)
	select {
	case <-p.done:
	case <-time.After(waitLimit):
		p.Kill()
	}
}

// signalFamily signals the process and any children, and returns their IDs. A
// process group would not do: each of PostgreSQL's children starts its own.
func (p *Process) signalFamily(sig os.Signal) (pids []int) {
	select {
	case <-p.done: // another process may have its ID by now
		return nil
	default:
	}
	if p.forks {
		pids = childrenOf(p.proc.Pid)
	}
	_ = p.proc.Signal(sig) // it may have just exited
	for _, pid := range pids {
		if child, err := os.FindProcess(pid); err == nil {
			_ = child.Signal(sig)
			_ = child.Release()
		}
	}
	return append(pids, p.proc.Pid)
}

// States of a process, as Linux spells them.
const (
	stopped = "T"
	zombie  = "Z"
)

// status reads a process's state and its parent's ID. The state is empty if the
// process is gone, or if the system has no /proc.
func status(pid int) (state string, parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The line starts "PID (NAME) STATE PARENT", and the name may hold a parenthesis.
	_, _ = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent)
	return state, parent
}

func childrenOf(parent int) (children []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if _, itsParent := status(pid); itsParent == parent {
				children = append(children, pid)
			}
		}
	}
	return children
}

// awaitState returns once the process is in the given state, or has exited.
func awaitState(pid int, want string) {
	for start := time.Now(); time.Since(start) < waitLimit; time.Sleep(2 * time.Millisecond) {
		if state, _ := status(pid); state == want || state == zombie || state == "" {
			return
		}
	}
}
