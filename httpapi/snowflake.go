package httpapi

import (
	"math"

	"github.com/allot/allot/internal/service"
)

func (h *Handler) issueSnowflakes(c call) error { return h.issueUntagged(c, service.Snowflake) }

func (h *Handler) decodeSnowflake(c call) error {
	layout, err := h.service.SnowflakeLayout()
	if err != nil {
		return err
	}
	id, err := parseNumber("the ID", c.r.PathValue("id"), 1, math.MaxInt64)
	if err != nil {
		return err
	}
	parts, err := layout.Decode(id)
	if err != nil {
		return err
	}
	return sendOK(c, parts)
}
