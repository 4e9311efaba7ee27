package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/wire"
)

func (h *Handler) getTag(c call) error { return h.sendTag(c, http.StatusOK) }

func (h *Handler) sendTag(c call, status int) error {
	info, err := h.alloc.Tag(c.r.Context(), c.tag)
	if err != nil {
		return err
	}
	c.w.Header().Set("ETag", etagOf(info))
	return sendJSON(c, status, jsonType, info)
}

// etagOf identifies a tag's settings. It leaves out the counter, which moves all the time.
func etagOf(t allocator.TagInfo) string {
	return fmt.Sprintf(`"%d/%d/%d/%d/%t"`, t.Step, t.MaxStep, t.Limit, t.MaxRate, t.Retired)
}

// expectedSettings returns the settings that the header If-Match names, or nil if the
// request has no condition. The write has to check them again, in its transaction.
func (h *Handler) expectedSettings(c call) (*allocator.TagInfo, error) {
	values, conditional := c.r.Header["If-Match"]
	etags := strings.Fields(strings.ReplaceAll(strings.Join(values, ","), ",", " "))
	if !conditional || slices.Contains(etags, "*") {
		return nil, nil
	}
	info, err := h.alloc.Tag(c.r.Context(), c.tag)
	if err == nil && !slices.Contains(etags, etagOf(info)) {
		err = allocator.ErrTagChanged
	}
	return &info, err
}

// changeTag makes a change to the call's tag, and answers with the tag. verb is for the log.
func (h *Handler) changeTag(c call, status int, verb string, change func(context.Context) error) error {
	err := change(c.r.Context())
	// Even after an error: the change may have been committed, or made by someone else.
	h.dashboard.tagChanged()
	h.service.TagChanged(c.tag)
	if errors.Is(err, allocator.ErrTagChanged) {
		return fmt.Errorf("%w: the settings of tag %q are not those that If-Match names, so nothing was changed; read the tag again", wire.ErrChanged, c.tag)
	}
	if err != nil {
		return err
	}
	h.cfg.Logger.Info("allot: a tag was "+verb, "tag", c.tag, "by", c.r.RemoteAddr)
	return h.sendTag(c, status)
}

// changeSettings is changeTag for a [allocator.TagChange], under the request's If-Match.
func (h *Handler) changeSettings(c call, verb string, change allocator.TagChange) error {
	return h.changeTag(c, http.StatusOK, verb, func(ctx context.Context) (err error) {
		if change.If, err = h.expectedSettings(c); err != nil {
			return err
		}
		return h.alloc.SetTag(ctx, c.tag, change)
	})
}

func (h *Handler) createTag(c call) error {
	body, err := readJSON[struct {
		Tag                string
		Start, Step, Limit integer
		MaxStep            integer `json:"max_step"`
		MaxRate            integer `json:"max_rate"`
		NeverUsed          bool    `json:"never_used"`
	}](c, maxBody)
	if err != nil {
		return err
	}
	c.tag = body.Tag
	if err := c.caller.Check(c.tag); err != nil {
		return err
	}
	return h.changeTag(c, http.StatusCreated, "created", func(ctx context.Context) error {
		return h.alloc.CreateTag(ctx, allocator.Tag{
			Name: c.tag, Start: int64(body.Start), Step: int64(body.Step), MaxStep: int64(body.MaxStep),
			Limit: int64(body.Limit), MaxRate: int64(body.MaxRate), NeverUsed: body.NeverUsed,
		})
	})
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
	return h.changeSettings(c, "changed", change)
}

func (h *Handler) retireTag(c call) error {
	return h.changeSettings(c, "retired", allocator.TagChange{Retired: new(true)})
}

func (h *Handler) reviveTag(c call) error {
	return h.changeSettings(c, "revived", allocator.TagChange{Retired: new(false)})
}

func (h *Handler) advanceTag(c call) error {
	body, err := readJSON[struct{ Past *integer }](c, maxBody)
	if err != nil {
		return err
	}
	if body.Past == nil {
		return fmt.Errorf("%w: give past, the highest ID that must not be issued", allot.ErrInvalid)
	}
	return h.changeTag(c, http.StatusOK, "advanced", func(ctx context.Context) error {
		return h.alloc.AdvanceTag(ctx, c.tag, int64(*body.Past))
	})
}
