package httpapi

import (
	"net/http"
	"sync"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/idtext"
	"github.com/allot/allot/internal/service"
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
	mode, err := c.query.choice("mode", string(service.Segment), string(service.Ordered), string(service.Redis))
	if err != nil {
		return o, nil, err
	}
	if gen, err = h.service.Generator(service.Mode(mode), c.tag); err != nil {
		return o, nil, err
	}
	return o, gen, h.service.CheckBatch(c.tag, o.count)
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
		return service.Off("tickets", "--tickets", "Tickets")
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
