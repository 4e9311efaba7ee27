package httpapi

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/internal/service"
)

func loopbackListener(t *testing.T) net.Listener {
	listener := expect.Value(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestAProgramServesTheRedisProtocolUnderTheHandlersTokensAndMetrics(t *testing.T) {
	s := newServer(t, Config{Tokens: []Token{{Secret: secretOf("all"), Scopes: Draw | Read}}})
	for round := range int64(2) { // a handler can be served again
		listener := loopbackListener(t)
		ctx, stop := context.WithCancel(t.Context())
		stopped := make(chan error)
		go func() { stopped <- s.Serve(ctx, ServeConfig{Redis: listener}) }()

		incr := func(password string) (int64, error) {
			client := redis.NewClient(&redis.Options{Addr: listener.Addr().String(), Password: password, ReadTimeout: time.Minute})
			defer client.Close()
			return client.Incr(ctx, "ordered:order").Result()
		}
		expect.Equal(t, "the ID", expect.Value(incr(secretOf("all"))), round+1)
		if _, err := incr(""); !redis.IsAuthError(err) {
			t.Errorf("without a token, INCR gave %v", err)
		}

		stop()
		expect.NoError(t, <-stopped)
		_, err := listener.Accept()
		expect.Error(t, err, net.ErrClosed)
	}
	s.do("GET /metrics", bearer("all")).is(200, `allot_resp_commands_total{result="ok"}`)
	expect.Equal(t, "the traffic", s.service.Traffic()[0], service.Traffic{Scheme: service.Ordered, Tag: "order", Issued: 2})
}

func TestServeRefusesABadConfigAndReportsAListenerThatFails(t *testing.T) {
	s := newServer(t, Config{})
	expect.Error(t, s.Serve(t.Context(), ServeConfig{}), allot.ErrInvalid, "nothing to serve")
	expect.Error(t, s.Serve(t.Context(), ServeConfig{HTTP: loopbackListener(t), MaxConnections: -1}), allot.ErrInvalid, "MaxConnections")
	expect.Error(t, s.with(Config{Guarded: true}).Serve(t.Context(), ServeConfig{Redis: loopbackListener(t)}), allot.ErrInvalid, "middleware")

	closed := loopbackListener(t)
	expect.NoError(t, closed.Close())
	expect.Error(t, s.Serve(t.Context(), ServeConfig{HTTP: closed, Redis: loopbackListener(t)}), net.ErrClosed)
}
