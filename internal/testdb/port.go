package testdb

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/sethvargo/go-retry"
)

// Port returns a loopback port that no other test will be given.
func Port(t testing.TB) int {
	t.Helper()
	port, err := reservePort()
	check(t, err)
	return port
}

// reservePort picks a port that stays free while its server is down. It lies below
// the range from which the kernel picks ports. To keep other test processes off it,
// this one holds the UDP port of the same number, which they would need too.
func reservePort() (port int, err error) {
	for range 100 {
		port = 10_000 + rand.IntN(12_000)
		var claim net.PacketConn
		if claim, err = net.ListenPacket("udp", loopback(port)); err != nil {
			continue
		}
		process.mu.Lock()
		process.stops = append(process.stops, func() { _ = claim.Close() })
		process.mu.Unlock()
		if err = tryListening(port); err == nil {
			return port, nil
		}
	}
	return 0, fmt.Errorf("no free port: %w", err)
}

func tryListening(port int) error {
	// A child forked meanwhile would keep the port busy until it execs.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	l, err := net.Listen("tcp", loopback(port))
	if err != nil {
		return err
	}
	return l.Close()
}

// listenAgain listens on a reserved port that this process may have just closed. A
// child that was forked before the close keeps the port busy until it execs.
func listenAgain(addr string) (net.Listener, error) {
	backoff := retry.WithMaxDuration(waitLimit, retry.NewConstant(5*time.Millisecond))
	return retry.DoValue(context.Background(), backoff, func(context.Context) (net.Listener, error) {
		listener, err := net.Listen("tcp", addr)
		return listener, retry.RetryableError(err)
	})
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
