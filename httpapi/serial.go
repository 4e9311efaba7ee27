package httpapi

import "github.com/allot/allot/internal/service"

// drawSerials serves any series that the database has. A period holds few
// numbers, so a batch is small.
func (h *Handler) drawSerials(c call) error {
	o, err := orderOf(c, min(h.cfg.MaxCount, service.SmallBatch))
	if err != nil {
		return err
	}
	series, err := h.service.Series(c.r.Context(), c.tag)
	if err != nil {
		return err
	}
	serials := make([]string, o.count)
	if err := series.Fill(c.r.Context(), serials); err != nil {
		return err
	}
	return sendEither(c, o.plain, idList{serials}, serials...)
}
