package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot/allot"
	"github.com/allot/allot/httpapi"
)

// listenConfig says where a server listens.
type listenConfig struct {
	command    *cobra.Command
	http, resp string
	maxConns   int64
}

func listenFlags(c *cobra.Command) *listenConfig {
	l := &listenConfig{command: c, maxConns: httpapi.DefaultMaxConnections}
	c.Flags().StringVar(&l.http, "listen", "127.0.0.1:8080", "the `ADDRESS` for HTTP; a bare port is on loopback")
	c.Flags().StringVar(&l.resp, "resp", "", "also serve the Redis protocol, on this `ADDRESS`")
	c.Flags().Var(number{value: &l.maxConns, least: 1}, "max-connections", "the most connections open at once; idle ones are closed to make room")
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
		return nil, fmt.Errorf("%w: other machines can reach %s; give tokens with --tokens or ALLOT_TOKENS, or let anyone take IDs with --open-ids", allot.ErrInvalid, address)
	}
	return addr, nil
}

// listen opens the listeners. exposed says whether other machines may reach them.
func (l *listenConfig) listen(exposed bool) (httpapi.ServeConfig, error) {
	cfg := httpapi.ServeConfig{MaxConnections: int(l.maxConns)}
	var err error
	if cfg.HTTP, err = openListener("--listen", l.http, exposed); err != nil {
		return cfg, err
	}
	if l.command.Flags().Changed("resp") {
		if cfg.Redis, err = openListener("--resp", l.resp, exposed); err != nil {
			closeListeners(cfg)
		}
	}
	return cfg, err
}

func openListener(flag, address string, exposed bool) (net.Listener, error) {
	addr, err := resolve(flag, address, exposed)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	return listener, nil
}

func closeListeners(cfg httpapi.ServeConfig) {
	_ = cfg.HTTP.Close()
	if cfg.Redis != nil {
		_ = cfg.Redis.Close()
	}
}
