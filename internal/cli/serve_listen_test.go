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
)

var serveConns = flag.Int("serve-connections", 64, "the server's limit in the test of idle connections")

// send opens a connection that stays open, and returns the first line of the reply.
func (p *served) send(url, request string) string {
	p.t.Helper()
	_, address, _ := strings.Cut(url, "://")
	conn, err := net.Dial("tcp", address)
	p.check(err)
	p.t.Cleanup(func() { conn.Close() })
	// Less than the two minutes after which an idle connection is closed anyway.
	p.check(conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.WriteString(conn, request)
	p.check(err)
	line, err := bufio.NewReader(conn).ReadString('\n')
	p.check(err)
	return line
}

func TestServeRefusesLargeHeaders(t *testing.T) {
	t.Parallel()
	p := newSite(t).serve()
	if status := p.send(p.url, "GET /healthz HTTP/1.1\r\nHost: localhost\r\nX: "+strings.Repeat("x", 32<<10)+"\r\n\r\n"); !strings.Contains(status, "431") {
		t.Errorf("got %q", status)
	}
}

func TestServeClosesIdleConnectionsOfEitherProtocolToMakeWay(t *testing.T) {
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
