package httpapi

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/publicid"
	"github.com/allot/allot/internal/service"
)

// publicFormOf returns the form that the parameter alphabet chooses, among those that
// the tag has. The default is decimal if the tag has it, so adding a prefix to a tag
// does not change what its old clients get.
func (h *Handler) publicFormOf(c call) (publicid.Form, error) {
	codec, prefixed := h.cfg.Opaque[c.tag], h.cfg.Prefixed[c.tag]
	var alphabets []string
	if codec != nil {
		alphabets = append(alphabets, "decimal", "base32")
	}
	if prefixed != nil {
		alphabets = append(alphabets, "prefixed")
	}
	if alphabets == nil {
		return publicid.Form{}, service.Off(fmt.Sprintf("opaque IDs of tag %.64q", c.tag), "--opaque-prefix TAG=PREFIX or --opaque TAG=WIDTH", "Prefixed or Config.Opaque")
	}
	switch alphabet, err := c.query.choice("alphabet", alphabets...); {
	case err != nil:
		return publicid.Form{}, err
	// Only a prefixed ID has an underscore, so decoding one needs no parameter.
	case alphabet == "prefixed" || prefixed != nil && strings.Contains(c.r.PathValue("public"), "_"):
		return publicid.Prefixed(prefixed), nil
	case alphabet == "base32":
		return publicid.Base32(codec), nil
	}
	return publicid.Decimal(codec), nil
}

// issueOpaque gives each new ID with its public form: one to store, one to show.
func (h *Handler) issueOpaque(c call) error {
	form, err := h.publicFormOf(c)
	if err != nil {
		return err
	}
	req, gen, err := h.readTagRequest(c)
	if err != nil {
		return err
	}
	ids := make([]int64, req.count)
	if err := gen.Fill(c.r.Context(), ids); err != nil {
		return err
	}
	var reply struct {
		idList
		Public []string `json:"public"`
	}
	var lines []string
	for _, id := range ids {
		public, err := form.Encode(id)
		if err != nil {
			return fmt.Errorf("%w: tag %q has passed %d, the largest ID that its opaque width holds", allot.ErrExhausted, c.tag, form.Max)
		}
		internal := strconv.FormatInt(id, 10)
		reply.IDs, reply.Public = append(reply.IDs, internal), append(reply.Public, public)
		lines = append(lines, internal+" "+public)
	}
	return sendTextOrJSON(c, req.asText, reply, lines...)
}

type opaquePair struct {
	ID     int64  `json:"id,string"`
	Public string `json:"public"`
}

func (h *Handler) encodeOpaque(c call) error {
	form, err := h.publicFormOf(c)
	if err != nil {
		return err
	}
	id, err := parseNumber("the ID", c.r.PathValue("id"), 1, math.MaxInt64)
	if err != nil {
		return err
	}
	public, err := form.Encode(id)
	if err != nil {
		return err
	}
	return sendPair(c, opaquePair{id, public}, public)
}

func (h *Handler) decodeOpaque(c call) error {
	form, err := h.publicFormOf(c)
	if err != nil {
		return err
	}
	id, err := form.Decode(c.r.PathValue("public"))
	if err != nil {
		return err
	}
	// Reply with today's spelling: the caller's may be in another case, or under an old key.
	public, err := form.Encode(id)
	if err != nil {
		return err
	}
	return sendPair(c, opaquePair{id, public}, strconv.FormatInt(id, 10))
}

// sendPair sends both forms of an ID as JSON, or only text if the caller asks for text.
func sendPair(c call, pair opaquePair, text string) error {
	asText, err := c.wantsText()
	if err != nil {
		return err
	}
	return sendTextOrJSON(c, asText, pair, text)
}
