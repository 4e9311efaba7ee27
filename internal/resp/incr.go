package resp

// This file has the two commands that draw IDs.

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/redcon"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/service"
)

// maxSafeInteger is the largest integer that JavaScript does not confuse with another.
const maxSafeInteger = 1<<53 - 1

// A scheme is where a key's IDs come from. Its value is the key's prefix.
type scheme string

const (
	segment   = scheme(service.Segment)
	ordered   = scheme(service.Ordered)
	snowflake = scheme("snowflake")
	serial    = scheme("serial")
)

// A key is what INCR is given: [text:][SCHEME:]TAG.
type key struct {
	name   string
	asText bool // the reply is a string, which no client rounds
	scheme scheme
	tag    string
	ids    allot.Generator // nil until the first draw, and for a series
}

func parseKey(name string) key {
	k := key{name: name, scheme: segment, tag: name}
	k.tag, k.asText = cutPrefix(k.tag, "text")
	for _, s := range []scheme{segment, ordered, snowflake, serial} {
		if tag, found := cutPrefix(k.tag, string(s)); found {
			k.scheme, k.tag = s, tag
			break
		}
	}
	return k
}

// cutPrefix removes a word, in any case, and the colon after it.
func cutPrefix(name, word string) (rest string, found bool) {
	if before, after, found := strings.Cut(name, ":"); found && strings.EqualFold(before, word) {
		return after, true
	}
	return name, false
}

func (c *session) incr(args [][]byte) error { return c.draw(args[0], 1) }

func (c *session) incrBy(args [][]byte) error {
	most := c.server.service.MaxCount()
	count, err := strconv.ParseInt(string(bytes.TrimSpace(args[1])), 10, 64)
	if err != nil || count < 1 || count > most {
		return fmt.Errorf("%w: the count is %.24q; give a whole number from 1 to %d", allot.ErrInvalid, args[1], most)
	}
	return c.draw(args[0], count)
}

// draw replies with the last of count consecutive IDs.
func (c *session) draw(name []byte, count int64) error {
	k := &c.key
	if string(name) != k.name || k.scheme == "" {
		*k = parseKey(string(name))
	}
	// Snowflake IDs have no tag, so what follows their prefix means nothing.
	if k.scheme != snowflake {
		if err := c.grant.Check(k.tag); err != nil {
			return err
		}
	}
	var (
		id  int64
		err error
	)
	switch {
	case count > 1 && (k.scheme == snowflake || k.scheme == serial):
		return fmt.Errorf("%w: a %s key gives no consecutive IDs; send several INCRs in a pipeline", allot.ErrInvalid, k.scheme)
	case count > 1:
		id, err = c.server.service.Block(c.drawCtx, service.Mode(k.scheme), k.tag, count)
	case k.scheme == serial:
		return c.drawSerial(k.tag)
	default:
		id, err = c.drawOne(k)
	}
	if err != nil {
		return err
	}
	if k.asText || (c.javaScript && id > maxSafeInteger) {
		c.out = redcon.AppendBulkInt(c.out, id)
	} else {
		c.out = redcon.AppendInt(c.out, id)
	}
	return nil
}

func (c *session) drawOne(k *key) (int64, error) {
	if k.ids == nil {
		ids, err := c.generator(k)
		if err != nil {
			return 0, err
		}
		k.ids = ids
	}
	return k.ids.Next(c.drawCtx)
}

func (c *session) generator(k *key) (allot.Generator, error) {
	if k.scheme == snowflake {
		return c.server.service.Snowflake()
	}
	return c.server.service.Generator(service.Mode(k.scheme), k.tag)
}

func (c *session) drawSerial(tag string) error {
	series, err := c.server.service.Series(c.drawCtx, tag)
	if err != nil {
		return err
	}
	text, err := series.Next(c.drawCtx)
	if err == nil {
		c.out = redcon.AppendBulkString(c.out, text)
	}
	return err
}
