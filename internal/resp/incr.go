package resp

// This file has the two commands that issue IDs.

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/redcon"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/service"
)

// maxSafeInteger is JavaScript's Number.MAX_SAFE_INTEGER. It rounds larger integers.
const maxSafeInteger = 1<<53 - 1

// A key is what INCR is given: [text:][SCHEME:]TAG.
type key struct {
	name   string
	asText bool // the reply is a string, which no client rounds
	scheme service.Scheme
	tag    string
	ids    allot.Generator // nil until the first ID is taken, and for a series
}

func parseKey(name string) key {
	k := key{name: name, scheme: service.Segment, tag: name}
	k.tag, k.asText = cutPrefix(k.tag, "text")
	for _, s := range []service.Scheme{service.Segment, service.Ordered, service.Snowflake, service.Serial} {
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

func (c *session) incr(args [][]byte) error { return c.issue(args[0], 1) }

func (c *session) incrBy(args [][]byte) error {
	most := c.server.service.MaxCount()
	count, err := strconv.ParseInt(string(bytes.TrimSpace(args[1])), 10, 64)
	if err != nil || count < 1 || count > most {
		return fmt.Errorf("%w: the count is %.24q; give a whole number from 1 to %d", allot.ErrInvalid, args[1], most)
	}
	return c.issue(args[0], count)
}

// issue replies with the last of count consecutive IDs.
func (c *session) issue(name []byte, count int64) error {
	k := &c.key
	if string(name) != k.name || k.scheme == "" { // another key than last time, or the first
		*k = parseKey(string(name))
	}
	// Snowflake IDs have no tag, so what follows their prefix means nothing.
	if k.scheme.HasTags() {
		if err := c.grant.Check(k.tag); err != nil {
			return err
		}
	}
	var (
		id  int64
		err error
	)
	switch {
	case count > 1 && (k.scheme == service.Snowflake || k.scheme == service.Serial):
		return fmt.Errorf("%w: a %s key gives no consecutive IDs; send several INCRs in a pipeline", allot.ErrInvalid, k.scheme)
	case count > 1:
		id, err = c.server.service.TakeBlock(c.idCtx, k.scheme, k.tag, count)
	case k.scheme == service.Serial:
		return c.issueSerial(k.tag)
	default:
		id, err = c.nextID(k)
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

func (c *session) nextID(k *key) (int64, error) {
	if k.ids == nil {
		ids, err := c.server.service.Generator(k.scheme, k.tag)
		if err != nil {
			return 0, err
		}
		k.ids = ids
	}
	return k.ids.Next(c.idCtx)
}

func (c *session) issueSerial(tag string) error {
	serials, err := c.server.service.Serials(c.idCtx, tag, 1)
	if err == nil {
		c.out = redcon.AppendBulkString(c.out, serials[0])
	}
	return err
}
