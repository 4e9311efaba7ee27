package faults

import (
	"context"
	"errors"
	"io"
	"net/rpc"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
)

// With these in its environment, the test binary is a client process.
const (
	clientDriver = "ALLOT_FAULTS_DRIVER"
	clientDSN    = "ALLOT_FAULTS_DSN"
	clientRedis  = "ALLOT_FAULTS_REDIS"
)

// A process is the inside of a client: an app that uses Allot with default
// settings, and takes IDs when the test says so.
type process struct {
	driver, dsn, redis string
	config             allocator.Config // the zero value, in a real client process

	mu         sync.Mutex // guards the fields below
	allocator  *allocator.Allocator
	generators map[string]allot.Generator
}

// pipes joins a pair of pipes into the connection that net/rpc wants.
type pipes struct {
	io.Reader
	io.WriteCloser
}

// serveClient answers calls until its input ends, then shuts down as an app
// would.
func serveClient(driver, dsn, redis string) {
	p := &process{driver: driver, dsn: dsn, redis: redis, generators: map[string]allot.Generator{}}
	server := rpc.NewServer()
	if err := server.RegisterName("Client", p); err != nil {
		panic(err)
	}
	server.ServeConn(pipes{os.Stdin, os.Stdout})
	p.close()
}

func (p *process) close() {
	for _, g := range p.generators {
		if closer, ok := g.(io.Closer); ok {
			_ = closer.Close() // the database may be down
		}
	}
	if p.allocator != nil {
		_ = p.allocator.Close()
	}
}

// A Request asks for IDs of one scheme.
type Request struct {
	Scheme  string
	Count   int
	Timeout time.Duration // zero means Allot's own timeout
}

// A Reply holds every ID that was received, even if there was an error later.
type Reply struct {
	Callers [2]Runs
	Err     string
	Fatal   bool // the error does not say that a later call may succeed
}

func (r *Reply) fail(err error) {
	if err != nil {
		r.Err += err.Error() + "\n"
		r.Fatal = r.Fatal || !errors.Is(err, allot.ErrUnavailable) && !errors.Is(err, context.DeadlineExceeded)
	}
}

// Draw takes half of the IDs with Next and, at the same time, half with Fill. Its name
// and those in Request and Reply must not change: the released client has them too.
func (p *process) Draw(req Request, reply *Reply) error {
	ctx := context.Background()
	if req.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, req.Timeout)
		defer cancel()
	}
	g, err := p.generator(ctx, req.Scheme)
	if err != nil {
		reply.fail(err)
		return nil
	}
	var (
		wg               sync.WaitGroup
		nextErr, fillErr error
	)
	wg.Go(func() {
		for range req.Count - req.Count/2 {
			var id int64
			if id, nextErr = g.Next(ctx); nextErr != nil {
				return
			}
			reply.Callers[0].Add(id)
		}
	})
	for ids := range slices.Chunk(make([]int64, req.Count/2), 1000) {
		if fillErr = g.Fill(ctx, ids); fillErr != nil {
			break
		}
		for _, id := range ids {
			reply.Callers[1].Add(id)
		}
	}
	wg.Wait()
	reply.fail(nextErr)
	reply.fail(fillErr)
	return nil
}

// generator opens a scheme at its first use. If that fails, the next use tries
// again, as a supervisor would.
func (p *process) generator(ctx context.Context, name string) (allot.Generator, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if g, ok := p.generators[name]; ok {
		return g, nil
	}
	if p.allocator == nil {
		a, err := allocator.Open(ctx, p.driver, p.dsn, p.config)
		if err != nil {
			return nil, err
		}
		p.allocator = a
	}
	g, err := schemeNamed(name).open(ctx, p)
	if err == nil {
		p.generators[name] = g
	}
	return g, err
}
