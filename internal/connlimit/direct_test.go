package connlimit

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"github.com/allot/allot/internal/expect"
)

// connect returns the two ends of a connection. The server's end is from a limiter.
func connect(t *testing.T) (server net.Conn, client *net.TCPConn) {
	listener := New(1).Listener(expect.Value(net.Listen("tcp", "127.0.0.1:0")))
	defer listener.Close()
	client = expect.Value(net.Dial("tcp", listener.Addr().String())).(*net.TCPConn)
	server = expect.Value(listener.Accept())
	t.Cleanup(func() {
		client.Close()
		server.Close()
	})
	expect.NoError(t, client.SetDeadline(time.Now().Add(expect.WaitLimit)))
	return server, client
}

func TestAConnectionCarriesMoreThanItsBuffersHoldInBothDirections(t *testing.T) {
	server, client := connect(t)
	sent := make([]byte, 8<<20)
	expect.Value(rand.NewChaCha8([32]byte{}).Read(sent))
	go func() {
		defer server.Close()
		// Read up to the client's half-close, and reply in one Write.
		if received, err := io.ReadAll(server); err == nil {
			_, _ = server.Write(received)
		}
	}()
	expect.Value(client.Write(sent))
	expect.NoError(t, client.CloseWrite())
	if echoed := expect.Value(io.ReadAll(client)); !bytes.Equal(echoed, sent) {
		t.Errorf("the %d bytes that came back differ from the %d that were sent", len(echoed), len(sent))
	}
}

func TestADeadlineOrACloseEndsAWaitingRead(t *testing.T) {
	server, _ := connect(t)
	failed := make(chan error)
	read := func() {
		_, err := server.Read(make([]byte, 1))
		failed <- err
	}
	go read()
	expect.NoError(t, server.SetDeadline(time.Now().Add(10*time.Millisecond)))
	expect.Error(t, <-failed, os.ErrDeadlineExceeded)
	_, err := server.Write([]byte("late"))
	expect.Error(t, err, os.ErrDeadlineExceeded)

	expect.NoError(t, server.SetDeadline(time.Time{}))
	go read()
	time.AfterFunc(10*time.Millisecond, func() { server.Close() })
	expect.Error(t, <-failed, net.ErrClosed)
}
