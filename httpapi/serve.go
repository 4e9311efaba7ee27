package httpapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/connlimit"
	"github.com/allot/allot/internal/resp"
)

// DefaultMaxConnections is the default of [ServeConfig.MaxConnections].
const DefaultMaxConnections = 4096

const (
	maxHeaderBytes = 16 << 10

	// drainTimeout is how long a server that is stopping waits for requests in progress.
	// It outlasts the 10 seconds that a request may wait for the database, and leaves
	// time to hand IDs back within the 30 seconds that Kubernetes allows.
	drainTimeout = 15 * time.Second
)

// ServeConfig says where [Handler.Serve] answers. It needs at least one listener.
type ServeConfig struct {
	// HTTP is the listener for the handler's routes.
	HTTP net.Listener

	// Redis is the listener for the Redis protocol, on which any Redis client takes
	// IDs with INCR and INCRBY. The handler's tokens and limits hold there too.
	Redis net.Listener

	// TLS, if set, secures both listeners.
	TLS *tls.Config

	// MaxConnections is the most connections that are open at once, on both listeners
	// together. At the limit, the one that has been idle for longest is closed to make
	// room for a new one. Default: [DefaultMaxConnections].
	MaxConnections int

	// Logger gets the server's start and stop, and the errors of single connections.
	// Default: [Config.Logger].
	Logger *slog.Logger
}

// Serve answers on the listeners as `allot serve` does, with its timeouts and limits,
// until ctx ends or the HTTP listener fails. Then it gives the requests in progress 15
// seconds to finish. It returns nil if ctx stopped it. Like [http.Serve], it closes
// the listeners.
func (h *Handler) Serve(ctx context.Context, cfg ServeConfig) error {
	for _, listener := range []net.Listener{cfg.HTTP, cfg.Redis} {
		if listener != nil {
			defer listener.Close()
		}
	}
	if err := h.checkServeConfig(cfg); err != nil {
		return err
	}
	log := cmp.Or(cfg.Logger, h.cfg.Logger)
	limiter := connlimit.New(cmp.Or(cfg.MaxConnections, DefaultMaxConnections))
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go limiter.Run(ctx)
	// With a million tags the first survey takes seconds, so start it before the first scrape.
	go h.monitor.Survey(ctx)

	web := &http.Server{
		Handler: h, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		MaxHeaderBytes: maxHeaderBytes, ConnState: connlimit.TrackHTTP,
	}
	failed := make(chan error, 1)
	shutdowns := []func(context.Context) error{web.Shutdown}
	var urls []slog.Attr
	if cfg.HTTP != nil {
		go func() { failed <- web.Serve(cfg.secure(limiter.Listener(cfg.HTTP))) }()
		urls = append(urls, slog.String("url", cfg.url("http", cfg.HTTP)))
	}
	if cfg.Redis != nil {
		redis := resp.New(h.service, cfg.secure(limiter.Listener(cfg.Redis)), h.commands, log)
		go redis.Serve()
		shutdowns = append(shutdowns, redis.Shutdown)
		urls = append(urls, slog.String("resp", cfg.url("redis", cfg.Redis)))
	}
	log.LogAttrs(ctx, slog.LevelInfo, "allot: serving", urls...)

	var failure error
	select {
	case failure = <-failed:
	case <-ctx.Done():
	}
	log.Info("allot: stopping")
	drainCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	var draining errgroup.Group
	for _, shutdown := range shutdowns {
		draining.Go(func() error { return shutdown(drainCtx) })
	}
	if draining.Wait() != nil {
		log.Warn("allot: cutting off the requests that are still in progress")
		return errors.Join(failure, web.Close())
	}
	return failure
}

func (h *Handler) checkServeConfig(cfg ServeConfig) error {
	switch {
	case cfg.HTTP == nil && cfg.Redis == nil:
		return fmt.Errorf("%w: there is nothing to serve on; set ServeConfig.HTTP or ServeConfig.Redis", allot.ErrInvalid)
	case cfg.MaxConnections < 0:
		return fmt.Errorf("%w: MaxConnections is %d; give a positive number", allot.ErrInvalid, cfg.MaxConnections)
	case h.cfg.Guarded:
		return fmt.Errorf("%w: a Guarded handler relies on your middleware, which Serve would bypass; give it tokens instead", allot.ErrInvalid)
	}
	return nil
}

// secure adds TLS to a listener, if the config has it.
func (cfg ServeConfig) secure(listener net.Listener) net.Listener {
	if cfg.TLS == nil {
		return listener
	}
	// Do not offer HTTP/2. It puts many requests on one connection, where the limit on
	// connections would not bound them.
	settings := cfg.TLS.Clone()
	settings.NextProtos = nil
	return tls.NewListener(listener, settings)
}

func (cfg ServeConfig) url(scheme string, listener net.Listener) string {
	if cfg.TLS != nil {
		scheme += "s"
	}
	return scheme + "://" + listener.Addr().String()
}
