package cli

import (
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/testdb"
)

// A tripCounter counts each time that a client sends and then gets an answer.
type tripCounter struct {
	net.Conn
	asked atomic.Bool
	trips *atomic.Int64
}

func (c *tripCounter) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.asked.Store(true)
	return n, err
}

func (c *tripCounter) Write(p []byte) (int, error) {
	if c.asked.Swap(false) {
		c.trips.Add(1)
	}
	return c.Conn.Write(p)
}

func TestNextTakesAtMostTenRoundTripsOnPostgreSQL(t *testing.T) {
	db := testdb.New(t, testdb.Postgres)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	defer listener.Close()
	var trips atomic.Int64
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", db.Addr)
			if err != nil {
				_ = conn.Close()
				return
			}
			client := &tripCounter{Conn: conn, trips: &trips}
			go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
			go func() { _, _ = io.Copy(client, server); _ = client.Close() }()
		}
	}()

	next := func(args ...string) int64 {
		trips.Store(0)
		a := newApp()
		a.dsnFlag = strings.Replace(db.URL, db.Addr, listener.Addr().String(), 1)
		c := a.nextCommand()
		c.SetArgs(args)
		c.SetOut(io.Discard)
		expect.NoError(t, c.ExecuteContext(t.Context()))
		return trips.Load()
	}
	next("order", "--create")
	// A slow run may add a heartbeat, so the best of a few counts.
	fewest := min(next("order"), next("order"), next("order"))
	if t.Log(fewest, "round trips"); fewest < 3 || fewest > 10 {
		t.Fail()
	}
}
