package httpapi

import (
	"bytes"
	"net/http"
	"sync"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/idtext"
	"github.com/allot/allot/internal/service"
	"github.com/allot/allot/uuids"
)

// A replyBuffer is the memory for one reply of IDs, reused through replyBuffers.
type replyBuffer struct {
	ids  []int64
	text []byte
}

var replyBuffers = sync.Pool{New: func() any { return new(replyBuffer) }}

// An idRequest says how many IDs a caller wants, and whether as plain text.
type idRequest struct {
	count  int64
	asText bool
}

func readIDRequest(c call, most int64) (req idRequest, err error) {
	if req.count, err = c.query.number("count", 1, 1, most); err != nil {
		return req, err
	}
	req.asText, err = c.wantsText()
	return req, err
}

// sendIDs answers for every scheme whose IDs are int64.
func sendIDs(c call, req idRequest, gen allot.Generator) error {
	buf := replyBuffers.Get().(*replyBuffer)
	defer replyBuffers.Put(buf)
	if int64(cap(buf.ids)) < req.count {
		buf.ids = make([]int64, req.count)
	}
	ids := buf.ids[:req.count]
	if err := gen.Fill(c.r.Context(), ids); err != nil {
		return err
	}
	if req.asText {
		buf.text = idtext.Append(buf.text[:0], ids, "\n")
		return c.send(http.StatusOK, textType, buf.text)
	}
	buf.text = idtext.Append(append(buf.text[:0], `{"ids":["`...), ids, `","`)
	buf.text = append(bytes.TrimSuffix(buf.text, []byte(`,"`)), "]}\n"...)
	return c.send(http.StatusOK, jsonType, buf.text)
}

type idList struct {
	IDs []string `json:"ids"`
}

func (h *Handler) issueIDs(c call) error {
	req, gen, err := h.readTagRequest(c)
	if err != nil {
		return err
	}
	return sendIDs(c, req, gen)
}

// readTagRequest checks a request for a tag's IDs, and returns their generator.
func (h *Handler) readTagRequest(c call) (req idRequest, gen allot.Generator, err error) {
	if req, err = readIDRequest(c, h.cfg.MaxCount); err != nil {
		return req, nil, err
	}
	mode, err := c.query.choice("mode", string(service.Segment), string(service.Ordered), string(service.Redis))
	if err != nil {
		return req, nil, err
	}
	if gen, err = h.service.Generator(service.Scheme(mode), c.tag); err != nil {
		return req, nil, err
	}
	return req, gen, h.service.CheckBatch(c.tag, req.count)
}

// issueUntagged answers for a scheme that has no tags.
func (h *Handler) issueUntagged(c call, scheme service.Scheme) error {
	gen, err := h.service.Generator(scheme, "")
	if err != nil {
		return err
	}
	req, err := readIDRequest(c, h.cfg.MaxCount)
	if err != nil {
		return err
	}
	return sendIDs(c, req, gen)
}

func (h *Handler) issueTickets(c call) error { return h.issueUntagged(c, service.Ticket) }

func (h *Handler) issueUUIDs(c call) error {
	req, err := readIDRequest(c, h.cfg.MaxCount)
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
	ids := h.service.UUIDs(next, int(req.count))
	return sendTextOrJSON(c, req.asText, idList{ids}, ids...)
}
