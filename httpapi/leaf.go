package httpapi

import (
	"fmt"
	"math"
	"net/http"
	"strconv"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/service"
	"github.com/allot/allot/snowflake"
)

// leafSegment answers Leaf's /api/segment/get/TAG.
func (h *Handler) leafSegment(c call) error { return sendBareID(c, h.alloc.Sequence(c.tag)) }

// leafSnowflake answers Leaf's /api/snowflake/get/KEY. The key means nothing, as in Leaf.
func (h *Handler) leafSnowflake(c call) error {
	if !h.cfg.LeafSnowflake {
		return service.Off("Snowflake IDs to Leaf's clients, since they could sort below Leaf's", "--snowflake --layout leaf --floor HIGHEST_STORED_ID", "LeafSnowflake")
	}
	gen, err := h.service.Generator(service.Snowflake, "")
	if err != nil {
		return err
	}
	return sendBareID(c, gen)
}

// leafDecode behaves exactly as Leaf does: it works with Snowflake off, gives the time in
// the server's zone, and reports a bad ID with status 200.
func (h *Handler) leafDecode(c call) error {
	text, given := c.query.get("snowflakeId")
	if !given {
		return fmt.Errorf("%w: give the parameter snowflakeId", allot.ErrInvalid)
	}
	layout := snowflake.Twitter()
	if h.cfg.LeafSnowflake {
		layout = h.cfg.Snowflake.Layout()
	}
	var parts snowflake.Parts
	id, err := parseNumber("snowflakeId", text, 1, math.MaxInt64)
	if err == nil {
		parts, err = layout.Decode(id)
	}
	if err != nil {
		return sendOK(c, map[string]string{"errorMsg": err.Error()})
	}
	return sendOK(c, map[string]string{
		"timestamp":  fmt.Sprintf("%d(%s)", parts.Time.UnixMilli(), parts.Time.Local().Format("2006-01-02 15:04:05.000")),
		"workerId":   strconv.Itoa(parts.Worker),
		"sequenceId": strconv.FormatInt(parts.Sequence, 10),
	})
}

// sendBareID sends one ID with no line end, which Java's Long.parseLong would refuse.
func sendBareID(c call, gen allot.Generator) error {
	id, err := gen.Next(c.r.Context())
	if err != nil {
		return err
	}
	buf := replyBuffers.Get().(*replyBuffer)
	defer replyBuffers.Put(buf)
	buf.text = strconv.AppendInt(buf.text[:0], id, 10)
	return c.send(http.StatusOK, textType, buf.text)
}
