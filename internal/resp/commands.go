package resp

// This file lists the commands. It also implements those that client libraries send
// by themselves: to connect, to check a connection and to wrap a pipeline.

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/tidwall/redcon"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/service"
)

// redisVersion is what the server claims to be. Clients choose their handshake by it.
const redisVersion = "7.2.0"

var errVersion = fmt.Errorf("%w: the protocol's version must be 2 or 3", allot.ErrInvalid)

type command struct {
	run         func(c *session, args [][]byte) error // appends one reply to c.out, or fails
	usage       string
	least, most int  // the number of arguments
	public      bool // needs no token
	immediate   bool // is answered at once in a transaction
}

// lookUp returns the command of a name in any case, or one whose run is nil.
func lookUp(name []byte) command {
	var lower [len("discard")]byte // the longest name; an array needs no allocation
	if len(name) > len(lower) {
		return command{}
	}
	for i, letter := range name {
		if lower[i] = letter; 'A' <= letter && letter <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	switch string(lower[:len(name)]) {
	case "incr":
		return command{run: (*session).incr, usage: "INCR TAG", least: 1, most: 1}
	case "incrby":
		return command{run: (*session).incrBy, usage: "INCRBY TAG COUNT", least: 2, most: 2}
	case "auth":
		return command{run: (*session).auth, usage: "AUTH [USER] TOKEN", least: 1, most: 2, public: true}
	case "hello":
		return command{run: (*session).hello, usage: helloUsage, most: 6, public: true}
	case "quit":
		return command{run: (*session).quit, most: maxArgs, public: true, immediate: true}
	case "ping":
		return command{run: (*session).ping, usage: "PING [TEXT]", most: 1}
	case "echo":
		return command{run: (*session).ping, usage: "ECHO TEXT", least: 1, most: 1}
	case "client":
		return command{run: (*session).client, usage: "CLIENT SETINFO or CLIENT SETNAME", least: 1, most: maxArgs}
	case "select":
		return command{run: (*session).selectDatabase, usage: "SELECT 0", least: 1, most: 1}
	case "info":
		return command{run: (*session).info, most: maxArgs}
	case "multi":
		return command{run: (*session).multi, usage: "MULTI", immediate: true}
	case "exec":
		return command{run: (*session).exec, usage: "EXEC", immediate: true}
	case "discard":
		return command{run: (*session).discard, usage: "DISCARD", immediate: true}
	}
	return command{}
}

func isWord(arg []byte, word string) bool { return strings.EqualFold(string(arg), word) }

func (c *session) ok() error {
	c.out = redcon.AppendOK(c.out)
	return nil
}

func (c *session) auth(args [][]byte) error {
	if err := c.logIn(string(args[len(args)-1])); err != nil {
		return err
	}
	return c.ok()
}

// logIn takes a token. As in Redis, a wrong one leaves the session as it was.
func (c *session) logIn(token string) error {
	if !c.access.HasTokens() {
		return c.denied
	}
	grant, err := c.access.WithToken(token, service.Draw)
	if err != nil {
		return wrongTokenError{err}
	}
	c.token, c.grant, c.denied = token, grant, nil
	return nil
}

const helloUsage = "HELLO [2|3 [AUTH USER TOKEN] [SETNAME NAME]]"

// hello is the only command whose reply differs between the protocol's versions.
func (c *session) hello(args [][]byte) error {
	resp3 := c.resp3
	if len(args) > 0 {
		if resp3 = isWord(args[0], "3"); !resp3 && !isWord(args[0], "2") {
			return errVersion
		}
		args = args[1:]
	}
	for len(args) > 0 {
		switch {
		case isWord(args[0], "auth") && len(args) >= 3:
			if err := c.logIn(string(args[2])); err != nil {
				return err
			}
			args = args[3:]
		case isWord(args[0], "setname") && len(args) >= 2:
			args = args[2:]
		default:
			return fmt.Errorf("%w: syntax error; use %s", allot.ErrInvalid, helloUsage)
		}
	}
	if c.grant == nil {
		return c.denied
	}
	header, version := "*14\r\n", int64(2) // seven pairs
	if c.resp3 = resp3; resp3 {
		header, version = "%7\r\n", 3
	}
	out := appendTexts(append(c.out, header...), "server", "allot", "version", redisVersion, "proto")
	out = appendTexts(redcon.AppendInt(out, version), "id")
	out = appendTexts(redcon.AppendInt(out, 1), "mode", "standalone", "role", "master", "modules")
	c.out = redcon.AppendArray(out, 0)
	return nil
}

func appendTexts(out []byte, texts ...string) []byte {
	for _, text := range texts {
		out = redcon.AppendBulkString(out, text)
	}
	return out
}

func (c *session) quit([][]byte) error {
	c.closing = true
	return c.ok()
}

func (c *session) ping(args [][]byte) error {
	if len(args) == 0 {
		c.out = redcon.AppendString(c.out, "PONG")
	} else {
		c.out = redcon.AppendBulk(c.out, args[0])
	}
	return nil
}

func (c *session) client(args [][]byte) error {
	if !isWord(args[0], "setinfo") && !isWord(args[0], "setname") {
		return fmt.Errorf("%w: unknown subcommand; CLIENT takes only SETINFO and SETNAME", allot.ErrInvalid)
	}
	if len(args) == 3 && isWord(args[1], "lib-name") {
		c.javaScript = bytes.HasPrefix(args[2], []byte("node-redis")) || bytes.HasPrefix(args[2], []byte("ioredis"))
	}
	return c.ok()
}

// selectDatabase refuses other databases, whose users would expect counters of their own.
func (c *session) selectDatabase(args [][]byte) error {
	if !isWord(args[0], "0") {
		return fmt.Errorf("%w: there is only database 0; leave the number out of the client's URL", allot.ErrInvalid)
	}
	return c.ok()
}

// info has the fields that clients check before they use a connection.
func (c *session) info([][]byte) error {
	c.out = redcon.AppendBulkString(c.out, "# Server\r\nserver_name:allot\r\nredis_version:"+redisVersion+"\r\nredis_mode:standalone\r\nloading:0\r\nrole:master\r\n")
	return nil
}

func (c *session) multi([][]byte) error {
	if c.inTransaction {
		return fmt.Errorf("%w: MULTI calls cannot be nested", allot.ErrInvalid)
	}
	c.inTransaction = true
	return c.ok()
}

func (c *session) exec([][]byte) error {
	replies, count, err := c.endTransaction()
	if err == nil {
		c.out = append(redcon.AppendArray(c.out, count), replies...)
	}
	return err
}

func (c *session) discard([][]byte) error {
	if _, _, err := c.endTransaction(); err != nil {
		return err
	}
	return c.ok()
}

func (c *session) endTransaction() (replies []byte, count int, err error) {
	if !c.inTransaction {
		return nil, 0, fmt.Errorf("%w: no transaction is open; send MULTI first", allot.ErrInvalid)
	}
	replies, count = c.queued, c.queuedCount
	c.inTransaction, c.queued, c.queuedCount = false, nil, 0
	return replies, count, nil
}
