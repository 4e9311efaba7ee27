package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/net/netutil"

	"github.com/allot/allot"
	"github.com/allot/allot/httpapi"
)

const (
	maxHeaderBytes = 16 << 10

	// drainTimeout outlasts a request that waits for the database, and leaves time
	// for the hand-back within the 30 seconds that Kubernetes gives.
	drainTimeout = 15 * time.Second
)

// A door is where a server listens, and to whom.
type door struct {
	address, tokenFile, certFile, keyFile string
	maxConns                              int64
}

func doorFlags(c *cobra.Command) *door {
	d := &door{maxConns: 4096}
	c.Flags().StringVar(&d.address, "listen", "127.0.0.1:8080", "the `ADDRESS` to listen on; a bare port is on loopback")
	c.Flags().StringVar(&d.tokenFile, "tokens", "", "a `FILE` of tokens (default: the lines of $ALLOT_TOKENS)")
	c.Flags().StringVar(&d.certFile, "tls-cert", "", "serve HTTPS with this PEM certificate `FILE`")
	c.Flags().StringVar(&d.keyFile, "tls-key", "", "the certificate's PEM key `FILE`")
	c.Flags().Var(number{value: &d.maxConns, least: 1}, "max-connections", "the most connections open at once; further ones wait")
	c.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return d
}

// readTokens fails if tokens were meant and there are none: a server must not
// start open because a variable or a file came out empty.
func (d *door) readTokens(c *cobra.Command) ([]httpapi.Token, error) {
	from := "ALLOT_TOKENS"
	text, given := os.LookupEnv(from)
	if c.Flags().Changed("tokens") {
		content, err := os.ReadFile(d.tokenFile)
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			// The name is not echoed: it may be a token, given by mistake.
			return nil, fmt.Errorf("--tokens takes the name of a file of tokens: %w", failure.Err)
		}
		from, text, given = "--tokens", string(content), true
	}
	tokens, err := httpapi.ParseTokens(text)
	if err == nil && given && len(tokens) == 0 {
		err = fmt.Errorf("%w: it holds no token; add a line such as `SECRET draw`, or leave it out", allot.ErrInvalid)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", from, err)
	}
	return tokens, nil
}

// resolve refuses an address that other machines can reach, unless exposed is set.
func (d *door) resolve(exposed bool) (*net.TCPAddr, error) {
	address := strings.TrimSpace(d.address)
	if _, err := strconv.ParseUint(address, 10, 16); err == nil {
		address = "127.0.0.1:" + address
	}
	addr, err := net.ResolveTCPAddr("tcp", address)
	switch {
	case err != nil || address == "":
		return nil, fmt.Errorf("%w: --listen takes HOST:PORT, such as 127.0.0.1:8080: %w", allot.ErrInvalid, cmp.Or(err, errors.New("it is empty")))
	case !exposed && !addr.IP.IsLoopback():
		return nil, fmt.Errorf("%w: other machines can reach %s; give tokens with --tokens or ALLOT_TOKENS, or let anyone draw IDs with --open-ids", allot.ErrInvalid, address)
	}
	return addr, nil
}

func (d *door) listen(exposed bool) (*timedListener, error) {
	addr, err := d.resolve(exposed)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	return newTimedListener(netutil.LimitListener(listener, int(d.maxConns)), time.Tick(time.Second)), nil
}

// serve answers requests until ctx ends, and then finishes those in progress.
func (d *door) serve(ctx context.Context, listener *timedListener, handler http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn), MaxHeaderBytes: maxHeaderBytes,
		ConnState: listener.track, Protocols: new(http.Protocols),
	}
	// HTTP/2 would put many requests on a connection, past the limits on both.
	server.Protocols.SetHTTP1(true)
	scheme, run := "http", server.Serve
	if d.certFile+d.keyFile != "" {
		cert, err := tls.LoadX509KeyPair(d.certFile, d.keyFile)
		if err != nil {
			return fmt.Errorf("reading --tls-cert and --tls-key: %w", err)
		}
		server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{cert}}
		scheme, run = "https", func(l net.Listener) error { return server.ServeTLS(l, "", "") }
	}
	failed := make(chan error, 1)
	go func() { failed <- run(listener) }()
	log.Info("allot: serving", "url", scheme+"://"+listener.Addr().String())

	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	log.Info("allot: stopping")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		log.Warn("allot: cutting off the requests that are still in progress")
		return server.Close()
	}
	return nil
}
