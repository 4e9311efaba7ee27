package httpapi

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
)

func (h *Handler) listTags(c call) error {
	tags, err := h.alloc.Tags(c.r.Context())
	if err != nil {
		return err
	}
	tags = slices.DeleteFunc(tags, func(t allocator.TagInfo) bool { return !c.caller.Reaches(t.Name) })
	return sendOK(c, map[string][]allocator.TagInfo{"tags": tags})
}

func (h *Handler) getTag(c call) error { return h.sendTag(c, http.StatusOK) }

func (h *Handler) sendTag(c call, status int) error {
	info, err := h.alloc.Tag(c.r.Context(), c.tag)
	if err != nil {
		return err
	}
	return sendJSON(c, status, jsonType, info)
}

// changed ends a request that has changed a tag, unless err says that it has not.
func (h *Handler) changed(c call, status int, what string, err error) error {
	if err != nil {
		return err
	}
	h.cfg.Logger.Info("allot: a tag was "+what, "tag", c.tag, "by", c.r.RemoteAddr)
	h.overview.Expire()
	h.service.TagChanged(c.tag)
	return h.sendTag(c, status)
}

func (h *Handler) createTag(c call) error {
	body, err := readJSON[struct {
		Tag                string
		Start, Step, Limit integer
		MaxStep            integer `json:"max_step"`
		MaxRate            integer `json:"max_rate"`
	}](c, maxBody)
	if err != nil {
		return err
	}
	c.tag = body.Tag
	if err := c.caller.Check(c.tag); err != nil {
		return err
	}
	return h.changed(c, http.StatusCreated, "created", h.alloc.CreateTag(c.r.Context(), allocator.Tag{
		Name: c.tag, Start: int64(body.Start), Step: int64(body.Step),
		MaxStep: int64(body.MaxStep), Limit: int64(body.Limit), MaxRate: int64(body.MaxRate),
	}))
}

func (h *Handler) setTag(c call) error {
	body, err := readJSON[struct {
		Step, Limit *integer
		MaxStep     *integer `json:"max_step"`
		MaxRate     *integer `json:"max_rate"`
	}](c, maxBody)
	if err != nil {
		return err
	}
	change := allocator.TagChange{
		Step: (*int64)(body.Step), MaxStep: (*int64)(body.MaxStep), Limit: (*int64)(body.Limit), MaxRate: (*int64)(body.MaxRate),
	}
	if change == (allocator.TagChange{}) {
		return fmt.Errorf("%w: nothing to set; give step, max_step, limit or max_rate", allot.ErrInvalid)
	}
	return h.changed(c, http.StatusOK, "changed", h.alloc.SetTag(c.r.Context(), c.tag, change))
}

func (h *Handler) advanceTag(c call) error {
	body, err := readJSON[struct{ Past *integer }](c, maxBody)
	if err != nil {
		return err
	}
	if body.Past == nil {
		return fmt.Errorf("%w: give past, the highest ID that must not be issued", allot.ErrInvalid)
	}
	return h.changed(c, http.StatusOK, "advanced", h.alloc.AdvanceTag(c.r.Context(), c.tag, int64(*body.Past)))
}
