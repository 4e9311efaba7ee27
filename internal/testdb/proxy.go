package testdb

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/rs/zerolog"
)

// Commit matches a COMMIT as the MySQL and PostgreSQL drivers send it.
const Commit = `(?i)[\x03\x0b]commit\x00?$`

// A Network is a TCP proxy whose faults a test controls.
type Network struct {
	Addr string // connect here

	t     testing.TB
	proxy *toxiproxy.Proxy
	delay atomic.Int64

	mu    sync.Mutex // guards the fields below, and each connection's fate
	conns []*connection
	dark  bool
	trap  *trap
}

type fate int

const (
	healthy   fate = iota
	loseReply      // closed in place of its next reply
	stranded       // carries nothing more, not even a close
)

type connection struct {
	fate   fate
	lost   chan struct{} // closed when its reply has been lost
	healed chan struct{}
}

// A trap decides the fate of the next connection to send a matching request.
type trap struct {
	request *regexp.Regexp
	fate    fate
	sprung  chan struct{}
}

// Proxy starts a healthy network in front of the server at addr.
func Proxy(t testing.TB, addr string) *Network {
	t.Helper()
	n := &Network{Addr: loopback(Port(t)), t: t}
	n.proxy = toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "test", n.Addr, addr)
	toxics.Register("network", new(toxic))
	for _, stream := range []string{"upstream", "downstream"} {
		added, err := n.proxy.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type": "network", "stream": %q}`, stream)))
		check(t, err)
		*added.Toxic.(*toxic) = toxic{n, stream == "upstream"}
	}
	check(t, n.proxy.Start())
	t.Cleanup(func() {
		n.Heal()
		n.Cut()
	})
	return n
}

// Latency delays every reply by d.
func (n *Network) Latency(d time.Duration) { n.delay.Store(int64(d)) }

// Cut closes every connection and refuses new ones until Heal.
func (n *Network) Cut() { n.proxy.Stop() }

// Point closes every connection and leads new ones to another server, as moving
// a virtual address does.
func (n *Network) Point(addr string) {
	n.t.Helper()
	n.Cut()
	check(n.t, n.proxy.Update(&toxiproxy.Proxy{Listen: n.Addr, Upstream: addr, Enabled: true}))
}

// Strand silences the connections that are open now. Neither end learns that the
// other has gone. New connections work.
func (n *Network) Strand() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.conns {
		c.fate = stranded
	}
}

// BlackHole silences open and new connections alike until Heal.
func (n *Network) BlackHole() {
	n.mu.Lock()
	n.dark = true
	n.mu.Unlock()
	n.Strand()
}

// StrandAt silences the next connection that sends a request matching the
// regular expression, before the server gets it. The channel is closed then.
func (n *Network) StrandAt(request string) <-chan struct{} { return n.setTrap(request, stranded) }

// DropReply lets the next request that matches the regular expression through,
// and closes its connection in place of the reply. The channel is closed then.
func (n *Network) DropReply(request string) <-chan struct{} { return n.setTrap(request, loseReply) }

func (n *Network) setTrap(request string, f fate) <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.trap = &trap{regexp.MustCompile(request), f, make(chan struct{})}
	return n.trap.sprung
}

// Heal ends every fault. Silenced connections have lost data, so it closes them.
func (n *Network) Heal() {
	n.t.Helper()
	n.Latency(0)
	n.mu.Lock()
	n.dark, n.trap = false, nil
	var rest []*connection
	for _, c := range n.conns {
		if c.fate == stranded {
			close(c.healed)
		} else {
			rest = append(rest, c)
		}
	}
	n.conns = rest
	n.mu.Unlock()
	if !n.proxy.Enabled {
		check(n.t, n.proxy.Start())
	}
}

// toxic is one direction of a Network. Toxiproxy's own toxics cannot pick a
// connection by what it sends, nor hide a close.
type toxic struct {
	network  *Network
	requests bool
}

// NewState pairs the two directions of a connection. Toxiproxy sets up one
// connection at a time, its requests first.
func (x *toxic) NewState() any {
	n := x.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if x.requests || len(n.conns) == 0 {
		n.conns = append(n.conns, &connection{healed: make(chan struct{})})
	}
	c := n.conns[len(n.conns)-1]
	if n.dark {
		c.fate = stranded
	}
	return c
}

// Pipe carries one direction of one connection.
func (x *toxic) Pipe(stub *toxics.ToxicStub) {
	c := stub.State.(*connection)
	defer func() {
		stub.Close()
		for range stub.Input { // lets toxiproxy's reader finish
		}
	}()
	for {
		select {
		case <-c.healed:
			return
		case chunk := <-stub.Input:
			if chunk == nil {
				if x.judge(c, nil) == stranded {
					<-c.healed
				}
				return
			}
			switch f := x.judge(c, chunk.Data); {
			case f == stranded:
			case x.requests:
				stub.Output <- chunk
			case f == loseReply:
				close(c.lost)
				return
			default:
				time.Sleep(time.Until(chunk.Timestamp.Add(time.Duration(x.network.delay.Load()))))
				stub.Output <- chunk
			}
		}
	}
}

// judge returns the fate of c, once data has had its chance to spring the trap.
func (x *toxic) judge(c *connection, data []byte) fate {
	n := x.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if trap := n.trap; trap != nil && x.requests && c.fate == healthy && data != nil && trap.request.Match(data) {
		n.trap, c.fate, c.lost = nil, trap.fate, trap.sprung
		if c.fate == stranded {
			close(trap.sprung)
		}
	}
	return c.fate
}
