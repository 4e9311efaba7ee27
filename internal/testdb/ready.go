package testdb

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"net"
	"time"

	"github.com/sethvargo/go-retry"
)

// awaitReady waits until a server answers, or until exited is closed.
func awaitReady(k Kind, addr string, exited <-chan struct{}) error {
	return retry.Do(context.Background(), retry.WithMaxDuration(waitLimit, retry.NewConstant(25*time.Millisecond)), func(ctx context.Context) error {
		select {
		case <-exited:
			return errors.New("it exited")
		default:
			return retry.RetryableError(ping(ctx, k, addr))
		}
	})
}

func ping(ctx context.Context, k Kind, addr string) error {
	const timeout = 5 * time.Second
	if k == redisKind || k == pgBouncerKind {
		conn, err := net.DialTimeout("tcp", addr, timeout)
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close() }()
		if k == pgBouncerKind {
			return nil
		}
		// Any reply but LOADING will do: a test may have set a password.
		_ = conn.SetDeadline(time.Now().Add(timeout))
		reply := make([]byte, len("-LOAD"))
		if _, err = io.WriteString(conn, "PING\r\n"); err == nil {
			_, err = io.ReadFull(conn, reply)
		}
		if string(reply) == "-LOAD" {
			return errors.New("still loading")
		}
		return err
	}
	db := locate(k, adminURL(k, addr))
	pool, err := sql.Open(db.Driver, db.DSN)
	if err != nil {
		return err
	}
	defer func() { _ = pool.Close() }()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return pool.PingContext(ctx)
}
