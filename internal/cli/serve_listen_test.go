//go:build unix

package cli

import (
	"bufio"
	"flag"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/allot/allot/internal/expect"
)

var serveConns = flag.Int("serve-connections", 64, "the server's limit in the test of idle connections")

// send opens a connection that stays open, and returns the first line of the reply.
func (p *serverProcess) send(url, request string) string {
	p.t.Helper()
	_, address, _ := strings.Cut(url, "://")
	conn, err := net.Dial("tcp", address)
	expect.NoError(p.t, err)
	p.t.Cleanup(func() { conn.Close() })
	// Less than the two minutes after which an idle connection is closed anyway.
	expect.NoError(p.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.WriteString(conn, request)
	expect.NoError(p.t, err)
	line, err := bufio.NewReader(conn).ReadString('\n')
	expect.NoError(p.t, err)
	return line
}

func TestServeRefusesLargeHeaders(t *testing.T) {
	t.Parallel()
	p := newSite(t).serve()
	if status := p.send(p.url, "GET /healthz HTTP/1.1\r\nHost: localhost\r\nX: "+strings.Repeat("x", 32<<10)+"\r\n\r\n"); !strings.Contains(status, "431") {
		t.Errorf("got %q", status)
	}
}

func TestServeClosesIdleConnectionsOfEitherProtocolToMakeRoom(t *testing.T) {
	t.Parallel()
	p := newSite(t).serve("--resp", "0", "--max-connections", strconv.Itoa(*serveConns))
	p.client = &http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}
	files := p.metric("process_open_fds")
	for url, request := range map[string]string{p.url: "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n", p.resp: "PING\r\n"} {
		for range *serveConns + 104 {
			p.send(url, request)
		}
		start := time.Now()
		p.get("/healthz", "", "^200")
		t.Logf("with the connections to %s idle, /healthz took %v", url, time.Since(start))
	}
	if more := p.metric("process_open_fds") - files; more > float64(*serveConns)+10 {
		t.Errorf("%.0f more files are open", more)
	}
}
