package httpapi

import "math"

func snowflakeOff() error { return off("Snowflake IDs", "--snowflake", "Snowflake") }

func (h *Handler) drawSnowflakes(c call) error {
	if h.cfg.Snowflake == nil {
		return snowflakeOff()
	}
	return h.drawFrom(c, h.cfg.Snowflake)
}

func (h *Handler) decodeSnowflake(c call) error {
	if h.cfg.Snowflake == nil {
		return snowflakeOff()
	}
	id, err := parseNumber("the ID", c.r.PathValue("id"), 1, math.MaxInt64)
	if err != nil {
		return err
	}
	parts, err := h.cfg.Snowflake.Layout().Decode(id)
	if err != nil {
		return err
	}
	return sendOK(c, parts)
}
