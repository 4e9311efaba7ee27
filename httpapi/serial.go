package httpapi

import "github.com/allot/allot/serial"

// drawSerials serves any series that the database has. A period holds few
// numbers, so a batch is small.
func (h *Handler) drawSerials(c call) error {
	o, err := orderOf(c, min(h.cfg.MaxCount, smallBatch))
	if err != nil {
		return err
	}
	series := h.series.find(c.tag)
	if series == nil {
		if series, err = serial.New(c.r.Context(), h.alloc, serial.Config{Tag: c.tag}); err != nil {
			return err
		}
		series = h.series.add(c.tag, series)
	}
	serials := make([]string, o.count)
	if err := series.Fill(c.r.Context(), serials); err != nil {
		return err
	}
	return sendEither(c, o.plain, idList{serials}, serials...)
}
