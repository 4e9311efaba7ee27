package connlimit

import (
	"net"
	"testing"
	"time"

	"github.com/allot/allot/internal/expect"
)

func TestAReplyThatExtendsItsDeadlineOutlastsTheTimeout(t *testing.T) {
	limiter := New(1)
	listener := limiter.Listener(expect.Value(net.Listen("tcp", "127.0.0.1:0")))
	defer listener.Close()
	defer expect.Value(net.Dial("tcp", listener.Addr().String())).Close()
	conn := ConnOf(expect.Value(listener.Accept()))
	passMostOfTheTimeout := func() {
		for range Active.timeout() / sweepInterval * 2 / 3 {
			limiter.sweep()
		}
	}

	conn.Enter(Active)
	for range 3 {
		expect.NoError(t, conn.SetWriteDeadline(time.Now().Add(time.Minute)))
		passMostOfTheTimeout()
	}
	expect.NoError(t, conn.Context().Err())
	expect.NoError(t, conn.SetWriteDeadline(time.Time{})) // net/http does this itself, and it extends nothing
	passMostOfTheTimeout()
	expect.AnyError(t, conn.Context().Err())
}
