package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/allot/allot"
	"github.com/allot/allot/httpapi"
	"github.com/allot/allot/internal/resp"
	"github.com/allot/allot/internal/service"
)

const (
	maxHeaderBytes = 16 << 10

	// drainTimeout outlasts a request that waits for the database, and leaves time
	// for the hand-back within the 30 seconds that Kubernetes gives.
	drainTimeout = 15 * time.Second
)

// listenConfig says where a server listens.
type listenConfig struct {
	command    *cobra.Command
	http, resp string
	maxConns   int64
}

func listenFlags(c *cobra.Command) *listenConfig {
	l := &listenConfig{command: c, maxConns: 4096}
	c.Flags().StringVar(&l.http, "listen", "127.0.0.1:8080", "the `ADDRESS` for HTTP; a bare port is on loopback")
	c.Flags().StringVar(&l.resp, "resp", "", "also serve the Redis protocol, on this `ADDRESS`")
	c.Flags().Var(number{value: &l.maxConns, least: 1}, "max-connections", "the most connections open at once; idle ones make way for new ones")
	return l
}

// resolve refuses an address that other machines can reach, unless exposed is set.
func resolve(flag, address string, exposed bool) (*net.TCPAddr, error) {
	address = strings.TrimSpace(address)
	if _, err := strconv.ParseUint(address, 10, 16); err == nil {
		address = "127.0.0.1:" + address
	}
	addr, err := net.ResolveTCPAddr("tcp", address)
	switch {
	case err != nil || address == "":
		return nil, fmt.Errorf("%w: %s takes HOST:PORT, such as 127.0.0.1:8080: %w", allot.ErrInvalid, flag, cmp.Or(err, errors.New("it is empty")))
	case !exposed && !addr.IP.IsLoopback():
		return nil, fmt.Errorf("%w: other machines can reach %s; give tokens with --tokens or ALLOT_TOKENS, or let anyone draw IDs with --open-ids", allot.ErrInvalid, address)
	}
	return addr, nil
}

// ports are a server's open listeners.
type ports struct {
	conns      *service.Conns
	tls        *tls.Config  // nil without TLS
	http, resp net.Listener // resp is nil if that protocol is off
}

func (l *listenConfig) listen(exposed bool, tlsConfig *tls.Config) (p *ports, err error) {
	p = &ports{conns: service.NewConns(int(l.maxConns)), tls: tlsConfig}
	if p.http, err = p.open("--listen", l.http, exposed); err != nil || !l.command.Flags().Changed("resp") {
		return p, err
	}
	if p.resp, err = p.open("--resp", l.resp, exposed); err != nil {
		p.close()
	}
	return p, err
}

func (p *ports) open(flag, address string, exposed bool) (net.Listener, error) {
	addr, err := resolve(flag, address, exposed)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	if p.tls != nil {
		// It offers no HTTP/2, which would put many requests on a connection, past the limits on both.
		return tls.NewListener(p.conns.Listener(listener), p.tls), nil
	}
	return p.conns.Listener(listener), nil
}

func (p *ports) close() {
	_ = p.http.Close()
	if p.resp != nil {
		_ = p.resp.Close()
	}
}

func (p *ports) url(scheme string, l net.Listener) string {
	if p.tls != nil {
		scheme += "s"
	}
	return scheme + "://" + l.Addr().String()
}

// serve answers requests until ctx ends, and then finishes those in progress.
func (p *ports) serve(ctx context.Context, handler *httpapi.Handler, log *slog.Logger) error {
	go p.conns.Run(ctx)
	web := &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		MaxHeaderBytes: maxHeaderBytes, ConnState: service.TrackHTTP,
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(p.http) }()
	shutdowns := []func(context.Context) error{web.Shutdown}
	urls := []slog.Attr{slog.String("url", p.url("http", p.http))}
	if p.resp != nil {
		redis := resp.New(service.Of(handler), p.resp, log)
		go redis.Serve()
		shutdowns = append(shutdowns, redis.Shutdown)
		urls = append(urls, slog.String("resp", p.url("redis", p.resp)))
	}
	log.LogAttrs(ctx, slog.LevelInfo, "allot: serving", urls...)

	var failure error
	select {
	case failure = <-failed:
	case <-ctx.Done():
	}
	log.Info("allot: stopping")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	var draining errgroup.Group
	for _, shutdown := range shutdowns {
		draining.Go(func() error { return shutdown(ctx) })
	}
	if draining.Wait() != nil {
		log.Warn("allot: cutting off the requests that are still in progress")
		return errors.Join(failure, web.Close())
	}
	return failure
}
