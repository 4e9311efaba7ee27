package httpapi

import (
	"fmt"
	"net/http"
	"sync"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/idtext"
	"github.com/allot/allot/internal/wire"
	"github.com/allot/allot/uuids"
)

// A scratch is the memory of one reply.
type scratch struct {
	ids  []int64
	text []byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// An order says how many IDs a caller wants, and whether as plain text.
type order struct {
	count int64
	plain bool
}

func orderOf(c call, most int64) (o order, err error) {
	if o.count, err = c.query.number("count", 1, 1, most); err != nil {
		return o, err
	}
	o.plain, err = c.plain()
	return o, err
}

// sendIDs answers for every scheme whose IDs are int64.
func sendIDs(c call, o order, gen allot.Generator) error {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	if int64(cap(s.ids)) < o.count {
		s.ids = make([]int64, o.count)
	}
	ids := s.ids[:o.count]
	if err := gen.Fill(c.r.Context(), ids); err != nil {
		return err
	}
	if o.plain {
		s.text = idtext.Append(s.text[:0], ids, "\n")
		return c.send(http.StatusOK, textType, s.text)
	}
	s.text = idtext.Append(append(s.text[:0], `{"ids":["`...), ids, `","`)
	s.text = append(s.text[:len(s.text)-len(`,"`)], "]}\n"...)
	return c.send(http.StatusOK, jsonType, s.text)
}

type idList struct {
	IDs []string `json:"ids"`
}

func (h *Handler) drawIDs(c call) error {
	o, gen, err := h.tagOrder(c)
	if err != nil {
		return err
	}
	return sendIDs(c, o, gen)
}

// tagOrder checks a request for a tag's IDs, and returns where to draw them.
func (h *Handler) tagOrder(c call) (o order, gen allot.Generator, err error) {
	if o, err = orderOf(c, h.cfg.MaxCount); err != nil {
		return o, nil, err
	}
	switch mode, err := c.query.choice("mode", "segment", "ordered", "redis"); {
	case err != nil:
		return o, nil, err
	case mode == "segment":
		gen = h.alloc.Sequence(c.tag)
	case mode == "ordered":
		gen = h.alloc.Ordered(c.tag)
	case h.cfg.Redis == nil:
		return o, nil, off("mode redis", "--redis", "Redis")
	default:
		gen = h.cfg.Redis(c.tag)
	}
	if o.count > 1 {
		err = h.admitBatch(c.tag, o.count)
	}
	return o, gen, err
}

// drawFrom answers for a scheme that has no tags.
func (h *Handler) drawFrom(c call, gen allot.Generator) error {
	o, err := orderOf(c, h.cfg.MaxCount)
	if err != nil {
		return err
	}
	return sendIDs(c, o, gen)
}

func (h *Handler) drawTickets(c call) error {
	if h.cfg.Tickets == nil {
		return off("tickets", "--tickets", "Tickets")
	}
	return h.drawFrom(c, h.cfg.Tickets)
}

func (h *Handler) drawUUIDs(c call) error {
	o, err := orderOf(c, h.cfg.MaxCount)
	if err != nil {
		return err
	}
	version, err := c.query.choice("version", "7", "4")
	if err != nil {
		return err
	}
	next := uuids.NewV7
	if version == "4" {
		next = uuids.NewV4
	}
	ids := make([]string, o.count)
	for i := range ids {
		ids[i] = next().String()
	}
	return sendEither(c, o.plain, idList{ids}, ids...)
}

func off(what, flag, field string) error {
	return fmt.Errorf("%w: this server does not serve %s; start it with %s, or set Config.%s", wire.ErrOff, what, flag, field)
}
