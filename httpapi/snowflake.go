package httpapi

import "math"

func (h *Handler) drawSnowflakes(c call) error {
	gen, err := h.service.Snowflake()
	if err != nil {
		return err
	}
	return h.drawFrom(c, gen)
}

func (h *Handler) decodeSnowflake(c call) error {
	gen, err := h.service.Snowflake()
	if err != nil {
		return err
	}
	id, err := parseNumber("the ID", c.r.PathValue("id"), 1, math.MaxInt64)
	if err != nil {
		return err
	}
	parts, err := gen.Layout().Decode(id)
	if err != nil {
		return err
	}
	return sendOK(c, parts)
}
