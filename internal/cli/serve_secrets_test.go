//go:build unix

package cli

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/allot/allot/internal/expect"
)

func (s site) write(name, content string) {
	expect.NoError(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600))
}

// newCertificate writes the files cert and key, and returns settings that trust only them.
func (s site) newCertificate() *tls.Config {
	public, private, err := ed25519.GenerateKey(nil)
	expect.NoError(s.t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	expect.NoError(s.t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	expect.NoError(s.t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	s.write("cert", string(text))
	s.write("key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(text)
	return &tls.Config{RootCAs: trusted}
}

// hangUp sends SIGHUP, and waits for a line of the log.
func (p *serverProcess) hangUp(logs string) {
	p.t.Helper()
	expect.NoError(p.t, p.cmd.Process.Signal(syscall.SIGHUP))
	expect.Eventually(p.t, logs, func() bool { return strings.Contains(p.log(), logs) })
}

func TestServeUsesTokensAndTLSOnBothPortsAndReloadsThemOnSIGHUP(t *testing.T) {
	t.Parallel()
	const newToken = "next-0123456789abcdef"
	s := newSite(t)
	trust := s.newCertificate()
	s.write("tokens", serveToken+" draw\r\n")
	p := s.serve("--tokens", "tokens", "--tls-cert", "cert", "--tls-key", "key", "--snowflake", "--resp", "0")
	// accepts checks, on new connections to both ports, that only one token works.
	accepts := func(good, bad string) {
		t.Helper()
		p.client = &http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}
		p.get("/v1/snowflakes", good, "^200")
		p.get("/v1/snowflakes", bad, "^401")
		for _, token := range []string{good, bad} {
			client := redis.NewClient(&redis.Options{Addr: strings.TrimPrefix(p.resp, "rediss://"), Password: token, TLSConfig: trust, ReadTimeout: time.Minute})
			if id, err := client.Incr(t.Context(), "snowflake:").Result(); (id > 0) != (token == good) || redis.IsAuthError(err) != (token == bad) {
				t.Errorf("with %q, INCR gave %d, %v", token, id, err)
			}
			expect.NoError(p.t, client.Close())
		}
	}
	accepts(serveToken, "")
	p.get("/v1/tags", serveToken, "^403")
	p.get("/api/snowflake/get/order", serveToken, "^500 .*--layout leaf")

	trust = s.newCertificate()
	s.write("tokens", newToken+" draw\n")
	p.hangUp("reloaded the certificate")
	accepts(newToken, serveToken)

	s.write("tokens", "")
	s.write("key", "half a file")
	p.hangUp("cannot reload the certificate")
	accepts(newToken, "")

	p.Stop()
	if log := p.log(); !strings.HasPrefix(p.url, "https:") || !strings.Contains(log, "cannot reload the tokens") || strings.Contains(log, "0123456789abcdef") {
		t.Errorf("at %s:\n%s", p.url, log)
	}
}

func TestServeSurvivesSIGHUPWithNothingToReload(t *testing.T) {
	t.Parallel()
	p := newSite(t).serve()
	p.hangUp("nothing to reload")
	p.get("/healthz", "", "^200")
}
