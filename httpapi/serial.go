package httpapi

import "github.com/allot/allot/internal/service"

// issueSerials serves any series that the database has. A request gets at most
// 100, because a series such as INV-{yyyy}-{n:4} has only 9,999 numbers a year.
func (h *Handler) issueSerials(c call) error {
	req, err := readIDRequest(c, min(h.cfg.MaxCount, service.SmallBatch))
	if err != nil {
		return err
	}
	serials, err := h.service.Serials(c.r.Context(), c.tag, int(req.count))
	if err != nil {
		return err
	}
	return sendTextOrJSON(c, req.asText, idList{serials}, serials...)
}
