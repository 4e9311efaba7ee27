package httpapi

import "github.com/allot/allot/internal/service"

// issueSerials serves any series that the database has. A period holds few
// numbers, so a batch is small.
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
