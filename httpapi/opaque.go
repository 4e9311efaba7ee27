package httpapi

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/service"
)

// A publicForm is the way of writing a tag's public IDs that a request chose.
type publicForm struct {
	encode func(int64) (string, error)
	decode func(string) (int64, error)
	max    int64
}

// publicFormOf offers the forms that the tag has. The first is the default, so adding
// a prefix to a tag does not change what its old clients get.
func (h *Handler) publicFormOf(c call) (publicForm, error) {
	codec, prefixed := h.cfg.Opaque[c.tag], h.cfg.Prefixed[c.tag]
	var alphabets []string
	if codec != nil {
		alphabets = append(alphabets, "decimal", "base32")
	}
	if prefixed != nil {
		alphabets = append(alphabets, "prefixed")
	}
	if alphabets == nil {
		return publicForm{}, service.Off(fmt.Sprintf("opaque IDs of tag %.64q", c.tag), "--opaque-prefix TAG=PREFIX or --opaque TAG=WIDTH", "Prefixed or Config.Opaque")
	}
	switch alphabet, err := c.query.choice("alphabet", alphabets...); {
	case err != nil:
		return publicForm{}, err
	// Only a prefixed ID has an underscore, so decoding one needs no parameter.
	case alphabet == "prefixed" || prefixed != nil && strings.Contains(c.r.PathValue("public"), "_"):
		return publicForm{prefixed.Encode, prefixed.Decode, math.MaxInt64}, nil
	case alphabet == "base32":
		return publicForm{codec.EncodeText, codec.DecodeText, codec.Max()}, nil
	}
	return publicForm{codec.EncodeDecimal, codec.DecodeDecimal, codec.Max()}, nil
}

// drawOpaque gives each new ID with its public form: one to store, one to show.
func (h *Handler) drawOpaque(c call) error {
	form, err := h.publicFormOf(c)
	if err != nil {
		return err
	}
	o, gen, err := h.tagOrder(c)
	if err != nil {
		return err
	}
	ids := make([]int64, o.count)
	if err := gen.Fill(c.r.Context(), ids); err != nil {
		return err
	}
	var reply struct {
		idList
		Public []string `json:"public"`
	}
	var lines []string
	for _, id := range ids {
		public, err := form.encode(id)
		if err != nil {
			return fmt.Errorf("%w: tag %q has passed %d, the largest ID that its opaque width holds", allot.ErrExhausted, c.tag, form.max)
		}
		private := strconv.FormatInt(id, 10)
		reply.IDs, reply.Public = append(reply.IDs, private), append(reply.Public, public)
		lines = append(lines, private+" "+public)
	}
	return sendEither(c, o.plain, reply, lines...)
}

type opaquePair struct {
	ID     int64  `json:"id,string"`
	Public string `json:"public"`
}

func (h *Handler) encodeOpaque(c call) error {
	return h.convert(c, func(publicForm) (int64, error) { return parseNumber("the ID", c.r.PathValue("id"), 1, math.MaxInt64) },
		func(p opaquePair) string { return p.Public })
}

func (h *Handler) decodeOpaque(c call) error {
	return h.convert(c, func(form publicForm) (int64, error) { return form.decode(c.r.PathValue("public")) },
		func(p opaquePair) string { return strconv.FormatInt(p.ID, 10) })
}

// convert answers with both forms of the ID that read finds, or in plain text with one.
func (h *Handler) convert(c call, read func(publicForm) (int64, error), text func(opaquePair) string) error {
	form, err := h.publicFormOf(c)
	if err != nil {
		return err
	}
	plain, err := c.plain()
	if err != nil {
		return err
	}
	var pair opaquePair
	if pair.ID, err = read(form); err != nil {
		return err
	}
	if pair.Public, err = form.encode(pair.ID); err != nil {
		return err
	}
	return sendEither(c, plain, pair, text(pair))
}
