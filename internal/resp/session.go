package resp

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidwall/redcon"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/connlimit"
	"github.com/allot/allot/internal/service"
	"github.com/allot/allot/internal/wire"
)

// maxTransaction is the most bytes of replies between MULTI and EXEC.
const maxTransaction = 256 << 10

// A session is the state of one connection. It neither reads nor writes the connection.
type session struct {
	server *Server
	peer   string
	ctx    context.Context // the connection's
	// idCtx is the context for taking IDs. It is cancelled when a command finds the
	// database unavailable, so the rest of that pipeline gets IDs only from memory.
	// Otherwise 100 pipelined commands would wait ten seconds each.
	idCtx context.Context

	input     input
	out       []byte
	succeeded int  // commands since the metric was last updated
	closing   bool // out holds the last reply

	token  string
	access *service.Access // what grant and denied were worked out from
	grant  *service.Grant
	denied error // why grant is nil

	key        key // the latest, since most clients use one
	resp3      bool
	javaScript bool // the client would round an integer above 2^53

	// A transaction's commands run as they arrive, and their replies wait for EXEC.
	// That is safe because a discarded ID is only a gap.
	inTransaction bool
	queued        []byte
	queuedCount   int
}

func newSession(ctx context.Context, s *Server, peer string) *session {
	c := &session{server: s, peer: peer, ctx: ctx}
	c.authorize()
	return c
}

// authorize works out the caller's grant again if the server's tokens have changed.
func (c *session) authorize() {
	access := c.server.service.Access()
	if access == c.access {
		return
	}
	if c.access = access; c.token != "" && access.HasTokens() {
		c.grant, c.denied = access.WithToken(c.token, service.Draw)
		return
	}
	c.grant, c.denied = access.WithoutToken(service.Peer{Address: c.peer}, service.Draw, "send AUTH, or set the client's password")
}

// state returns which timeout applies while the session waits for input.
func (c *session) state() connlimit.State {
	switch {
	case c.grant == nil:
		return connlimit.Opened
	case c.input.start < c.input.end:
		return connlimit.Active
	}
	return connlimit.IdleRedis
}

// receive is called after n bytes have been read into input.space. It runs the commands
// that are now complete, and returns their replies, which are valid until the next call.
func (c *session) receive(n int) []byte {
	c.input.end += n
	c.out, c.idCtx = c.out[:0], c.ctx
	if cap(c.out) > 4*maxCommand {
		c.out = nil // do not keep a large buffer on a connection that may go idle
	}
	c.authorize()
	for !c.closing {
		args, inline, err := c.input.next()
		if err != nil {
			c.failAndClose(err)
		}
		if len(args) == 0 {
			break
		}
		c.handle(args, inline)
	}
	c.server.succeeded.Add(float64(c.succeeded))
	c.succeeded = 0
	return c.out
}

func (c *session) handle(args [][]byte, inline bool) {
	cmd := lookUp(args[0])
	if cmd.run == nil && inline {
		// A web page can make a browser send text to any port, but cannot choose its
		// first line. Closing the connection there keeps the lines after it from being run.
		c.failAndClose(errProtocol)
		return
	}
	start := len(c.out)
	if err := c.run(cmd, args[1:]); err != nil {
		c.fail(err)
	} else {
		c.succeeded++
	}
	if !c.inTransaction || cmd.immediate {
		return
	}
	c.queued, c.queuedCount = append(c.queued, c.out[start:]...), c.queuedCount+1
	if c.out = c.out[:start]; len(c.queued) > maxTransaction {
		c.failAndClose(fmt.Errorf("%w: a transaction's replies have at most %d bytes; send a pipeline without MULTI, or use INCRBY", wire.ErrTooLarge, maxTransaction))
		return
	}
	c.out = redcon.AppendString(c.out, "QUEUED")
}

func (c *session) run(cmd command, args [][]byte) error {
	switch {
	case c.grant == nil && !cmd.public:
		return c.denied
	case cmd.run == nil:
		// The name is not echoed: it might be a token.
		return fmt.Errorf("%w: unknown command; this server only hands out IDs, with INCR and INCRBY", allot.ErrInvalid)
	case len(args) < cmd.least || len(args) > cmd.most:
		return fmt.Errorf("%w: wrong number of arguments; use %s", allot.ErrInvalid, cmd.usage)
	}
	return cmd.run(c, args)
}

// wrongTokenError marks a failed AUTH, which clients tell from a missing one.
type wrongTokenError struct{ error }

func (e wrongTokenError) Unwrap() error { return e.error }

// fail replies with an error, whose first word is one that Redis clients know.
func (c *session) fail(err error) {
	p := c.server.service.Report(c.ctx, "resp", c.key.tag, err)
	c.server.commands.WithLabelValues(p.Kind()).Inc()
	code := "ERR"
	switch _, wrongToken := errors.AsType[wrongTokenError](err); {
	case errors.Is(err, wire.ErrForbidden):
		code = "NOPERM"
	case wrongToken:
		code = "WRONGPASS"
	case errors.Is(err, wire.ErrNoToken):
		code = "NOAUTH"
	case errors.Is(err, errVersion):
		code = "NOPROTO"
	case errors.Is(p.Err(), allot.ErrUnavailable):
		code = "TRYAGAIN"
		ctx, cancel := context.WithCancel(c.ctx)
		cancel()
		c.idCtx = ctx
	}
	c.out = redcon.AppendError(c.out, code+" "+p.Detail)
}

// failAndClose replies with an error, and ends the connection.
func (c *session) failAndClose(err error) {
	c.fail(err)
	c.closing = true
}
