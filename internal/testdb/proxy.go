package testdb

import (
	"bytes"
	"net"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Commit matches a COMMIT as the MySQL and PostgreSQL drivers send it.
const Commit = `(?i)[\x03\x0b]commit\x00?$`

// A Network is a TCP proxy whose faults a test controls.
type Network struct {
	Addr string // connect here

	t       testing.TB
	latency atomic.Int64 // a time.Duration

	mu        sync.Mutex   // guards the fields below, and each connection's state
	listener  net.Listener // nil while the network is cut
	server    string
	conns     map[*connection]bool
	blackHole bool
	trap      *trap
}

type connectionState int

const (
	healthy     connectionState = iota
	losingReply                 // to be closed in place of its next reply
	stranded                    // carries nothing more, not even a close
)

// A connection joins one client to the server.
type connection struct {
	client, server net.Conn
	state          connectionState
	replyLost      chan struct{} // closed when a connection in state losingReply is closed
}

// A trap changes the state of the next connection that sends a matching request.
type trap struct {
	request *regexp.Regexp
	state   connectionState
	sprung  chan struct{}
}

// Proxy starts a healthy network in front of the server at addr.
func Proxy(t testing.TB, addr string) *Network {
	t.Helper()
	n := &Network{Addr: loopback(Port(t)), t: t, server: addr, conns: map[*connection]bool{}}
	n.listen()
	t.Cleanup(n.Cut)
	return n
}

// Latency delays every reply by d.
func (n *Network) Latency(d time.Duration) { n.latency.Store(int64(d)) }

// Cut closes every connection and refuses new ones until Heal.
func (n *Network) Cut() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listener != nil {
		_ = n.listener.Close()
		n.listener = nil
	}
	for c := range n.conns {
		n.close(c)
	}
}

// Point closes every connection and leads new ones to another server, as moving
// a virtual address does.
func (n *Network) Point(addr string) {
	n.t.Helper()
	n.Cut()
	n.mu.Lock()
	n.server = addr
	n.mu.Unlock()
	n.listen()
}

// Strand silences the connections that are open now. Neither end learns that the
// other has gone. New connections work.
func (n *Network) Strand() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.conns {
		c.state = stranded
	}
}

// BlackHole silences open and new connections alike until Heal.
func (n *Network) BlackHole() {
	n.mu.Lock()
	n.blackHole = true
	n.mu.Unlock()
	n.Strand()
}

// StrandAt silences the next connection that sends a request matching the
// regular expression, before the server gets it. The channel is closed then.
func (n *Network) StrandAt(request string) <-chan struct{} { return n.setTrap(request, stranded) }

// DropReply lets the next request that matches the regular expression through,
// and closes its connection in place of the reply. The channel is closed then.
func (n *Network) DropReply(request string) <-chan struct{} { return n.setTrap(request, losingReply) }

func (n *Network) setTrap(request string, state connectionState) <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.trap = &trap{regexp.MustCompile(request), state, make(chan struct{})}
	return n.trap.sprung
}

// Heal ends every fault. Silenced connections have lost data, so it closes them.
func (n *Network) Heal() {
	n.t.Helper()
	n.Latency(0)
	n.mu.Lock()
	n.blackHole, n.trap = false, nil
	for c := range n.conns {
		if c.state == stranded {
			n.close(c)
		}
	}
	n.mu.Unlock()
	n.listen()
}

// listen starts to accept connections, unless the network does so already.
func (n *Network) listen() {
	n.t.Helper()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listener != nil {
		return
	}
	listener, err := listenAgain(n.Addr)
	check(n.t, err)
	n.listener = listener
	go n.accept(listener, n.server)
}

func (n *Network) accept(listener net.Listener, serverAddr string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", serverAddr)
		if err != nil {
			_ = client.Close()
			continue
		}
		c := &connection{client: client, server: server}
		n.mu.Lock()
		n.conns[c] = true
		if n.blackHole {
			c.state = stranded
		}
		if n.listener != listener { // the network was cut meanwhile
			n.close(c)
		}
		n.mu.Unlock()
		go n.forwardRequests(c)
		go n.forwardReplies(c)
	}
}

func (n *Network) forwardRequests(c *connection) {
	defer n.closeUnlessStranded(c)
	for request := range readChunks(c.client) {
		if n.stateAfterRequest(c, request.data) != stranded {
			_, _ = c.server.Write(request.data) // if the server has gone, forwardReplies closes c
		}
	}
}

func (n *Network) forwardReplies(c *connection) {
	defer n.closeUnlessStranded(c)
	for reply := range readChunks(c.server) {
		n.mu.Lock()
		state := c.state
		if state == losingReply {
			n.close(c)
		}
		n.mu.Unlock()
		if state == healthy {
			time.Sleep(time.Until(reply.arrived.Add(time.Duration(n.latency.Load()))))
			_, _ = c.client.Write(reply.data) // if the client has gone, forwardRequests closes c
		}
	}
}

// stateAfterRequest springs the trap if the request matches it, and returns c's state.
func (n *Network) stateAfterRequest(c *connection, request []byte) connectionState {
	n.mu.Lock()
	defer n.mu.Unlock()
	if trap := n.trap; trap != nil && c.state == healthy && trap.request.Match(request) {
		n.trap, c.state, c.replyLost = nil, trap.state, trap.sprung
		if c.state == stranded {
			close(trap.sprung)
		}
	}
	return c.state
}

func (n *Network) closeUnlessStranded(c *connection) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if c.state != stranded {
		n.close(c)
	}
}

// close ends both sides of c. The caller holds n.mu.
func (n *Network) close(c *connection) {
	if !n.conns[c] {
		return
	}
	delete(n.conns, c)
	_ = c.client.Close()
	_ = c.server.Close()
	if c.state == losingReply {
		close(c.replyLost)
	}
}

// A chunk is what one read of a socket returned.
type chunk struct {
	data    []byte
	arrived time.Time
}

// readChunks reads conn until it ends. It reads ahead of the receiver, so that ten
// replies in a row arrive one latency late, and not ten.
func readChunks(conn net.Conn) <-chan chunk {
	chunks := make(chan chunk, 64)
	go func() {
		defer close(chunks)
		buffer := make([]byte, 32<<10)
		for {
			size, err := conn.Read(buffer)
			if err != nil {
				return
			}
			chunks <- chunk{bytes.Clone(buffer[:size]), time.Now()}
		}
	}()
	return chunks
}
