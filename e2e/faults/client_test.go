package faults

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/rpc"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// A client is the test's handle on a client process. process_test.go is the other side.
type client struct {
	*testdb.Process
	id           int
	fleet        *fleet
	rpc          *rpc.Client
	log          bytes.Buffer // read it only once the process is done
	ended        atomic.Bool
	mayFail      atomic.Bool             // it may return any error, and not just ErrUnavailable
	requestLocks map[*scheme]*sync.Mutex // one request for each scheme at a time, so that requests have an order
}

var clientIDs atomic.Int64

// startAt starts a client that connects to addr.
func (f *fleet) startAt(addr string) *client {
	if f.db.Kind == testdb.SQLite {
		return f.startOn(f.db)
	}
	return f.startOn(f.db.Via(f.t, addr).As(f.t, appUser, appPassword))
}

// startOn starts a client that connects as db does.
func (f *fleet) startOn(db *testdb.DB) *client {
	t := f.t
	c := &client{id: int(clientIDs.Add(1)), fleet: f, requestLocks: map[*scheme]*sync.Mutex{}}
	for _, s := range f.schemes {
		c.requestLocks[s] = new(sync.Mutex)
	}
	self, err := os.Executable()
	expect.NoError(t, err)
	cmd := exec.Command(cmp.Or(f.released, self))
	cmd.Env = append(os.Environ(), clientDriver+"="+db.Driver, clientDSN+"="+db.DSN, "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	if f.redis != nil {
		cmd.Env = append(cmd.Env, clientRedis+"="+f.redis.Addr)
	}
	// A pipe of our own can be read to its end after the process has died.
	replies, stdout, err := os.Pipe()
	expect.NoError(t, err)
	requests, err := cmd.StdinPipe()
	expect.NoError(t, err)
	cmd.Stdout, cmd.Stderr = stdout, &c.log
	c.Process = testdb.Spawn(t, cmd)
	expect.NoError(t, stdout.Close())
	c.rpc = rpc.NewClient(pipes{replies, requests})
	t.Cleanup(func() {
		c.kill()
		_ = replies.Close()
		log := c.log.Bytes()
		if bytes.Contains(log, []byte("DATA RACE")) || bytes.Contains(log, []byte("\ngoroutine ")) {
			t.Errorf("client %d crashed:\n%s", c.id, log)
		} else if t.Failed() && len(log) > 0 {
			t.Logf("client %d ended with:\n%s", c.id, log[max(0, len(log)-1000):])
		}
	})
	totals.add(func(s *tally) { s.processes++ })
	return c
}

// take asks for count IDs, and records all that arrive.
func (c *client) take(s *scheme, count int) error {
	_, err := c.takeWithin(s, count, 0)
	return err
}

// takeWithin is take with a timeout, where 0 means Allot's own. It also returns the
// lowest ID that arrived, or 0 if none did.
func (c *client) takeWithin(s *scheme, count int, timeout time.Duration) (lowest int64, err error) {
	c.requestLocks[s].Lock()
	defer c.requestLocks[s].Unlock()
	_, earlier := c.fleet.histories[s].Issued()
	select {
	case call := <-c.rpc.Go("Client.Draw", Request{s.name, count, timeout}, new(Reply), nil).Done:
		reply := call.Reply.(*Reply)
		if err = call.Error; err != nil {
			break
		}
		c.fleet.histories[s].Record(c.id, reply.Callers[:]...)
		for _, runs := range reply.Callers {
			if len(runs) > 0 && (lowest == 0 || runs[0].First < lowest) {
				lowest = runs[0].First
			}
		}
		if s.strict && lowest != 0 && lowest <= earlier {
			c.fleet.t.Errorf("client %d, %s: got %d after some client had got %d", c.id, s.name, lowest, earlier)
		}
		if reply.Fatal && s != control && !c.mayFail.Load() {
			c.fleet.t.Errorf("client %d, %s: a fault showed as other than ErrUnavailable: %s", c.id, s.name, reply.Err)
		}
		if reply.Err != "" {
			err = errors.New(reply.Err)
		}
	case <-time.After(expect.WaitLimit):
		err = errors.New("the call hung")
		c.fleet.t.Errorf("client %d, %s: a call did not return in %v", c.id, s.name, expect.WaitLimit)
	}
	if err != nil {
		err = fmt.Errorf("client %d, %s: %w", c.id, s.name, err)
	}
	return lowest, err
}

func (c *client) kill() {
	c.ended.Store(true)
	c.Kill()
}

// stop lets the client shut down cleanly, which hands back unused IDs.
func (c *client) stop() {
	c.ended.Store(true)
	_ = c.rpc.Close()
	select {
	case <-c.Done():
	case <-time.After(expect.WaitLimit):
		c.fleet.t.Fatalf("client %d did not shut down in %v", c.id, expect.WaitLimit)
	}
}
