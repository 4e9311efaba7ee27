package testdb

import (
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"time"

	ps "github.com/shirou/gopsutil/v4/process"
)

// nobody is the user for servers that refuse to run as root.
const nobody = 65534

// A Process is a child that, on Linux, cannot outlive the test binary.
type Process struct {
	proc  *os.Process
	done  chan struct{}
	forks bool // its children share its fate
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

// Pause freezes the process, and waits for that: its threads run on until one
// of them has taken the signal.
func (p *Process) Pause() {
	p.each((*ps.Process).Suspend) // so that the next pass misses no child forked meanwhile
	for _, member := range p.each((*ps.Process).Suspend) {
		await(member, ps.Stop)
	}
}

// Resume undoes Pause.
func (p *Process) Resume() { p.each((*ps.Process).Resume) }

// Kill ends the process as kill -9 does, and waits for that.
func (p *Process) Kill() {
	p.each((*ps.Process).Suspend) // so that none sees another die and shuts down in good order
	for _, member := range p.each((*ps.Process).Kill) {
		await(member, ps.Zombie)
	}
	_ = p.proc.Kill()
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

// each applies f to the process and any children, and returns them. A process
// group would not do: each of PostgreSQL's children starts its own.
func (p *Process) each(f func(*ps.Process) error) []*ps.Process {
	select {
	case <-p.done: // its ID may be another's by now
		return nil
	default:
	}
	family := []*ps.Process{{Pid: int32(p.proc.Pid)}}
	if p.forks {
		children, _ := family[0].Children()
		family = append(family, children...)
	}
	for _, member := range family {
		_ = f(member) // it may have just exited
	}
	return family
}

// await returns once the process is in the given state, or has exited.
func await(p *ps.Process, state string) {
	for start := time.Now(); time.Since(start) < waitLimit; time.Sleep(2 * time.Millisecond) {
		if status, err := p.Status(); err != nil || status[0] == state || status[0] == ps.Zombie {
			return
		}
	}
}
