package httpapi

import (
	"fmt"
	"math"
	"strconv"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/service"
	"github.com/allot/allot/opaque"
)

// A spelling is a tag's codec in the alphabet that a request chose.
type spelling struct {
	*opaque.Codec
	encode func(int64) (string, error)
	decode func(string) (int64, error)
}

func (h *Handler) spellingOf(c call) (spelling, error) {
	codec := h.cfg.Opaque[c.tag]
	if codec == nil {
		return spelling{}, service.Off(fmt.Sprintf("opaque IDs of tag %.64q", c.tag), "--opaque TAG=WIDTH", "Opaque")
	}
	alphabet, err := c.query.choice("alphabet", "decimal", "base32")
	if alphabet == "base32" {
		return spelling{codec, codec.EncodeText, codec.DecodeText}, nil
	}
	return spelling{codec, codec.EncodeDecimal, codec.DecodeDecimal}, err
}

// drawOpaque gives each new ID with its public form: one to store, one to show.
func (h *Handler) drawOpaque(c call) error {
	s, err := h.spellingOf(c)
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
		public, err := s.encode(id)
		if err != nil {
			return fmt.Errorf("%w: tag %q has passed %d, the largest ID that its opaque width holds", allot.ErrExhausted, c.tag, s.Max())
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
	return h.convert(c, func(spelling) (int64, error) { return parseNumber("the ID", c.r.PathValue("id"), 1, math.MaxInt64) },
		func(p opaquePair) string { return p.Public })
}

func (h *Handler) decodeOpaque(c call) error {
	return h.convert(c, func(s spelling) (int64, error) { return s.decode(c.r.PathValue("public")) },
		func(p opaquePair) string { return strconv.FormatInt(p.ID, 10) })
}

// convert answers with both forms of the ID that read finds, or in plain text with one.
func (h *Handler) convert(c call, read func(spelling) (int64, error), text func(opaquePair) string) error {
	s, err := h.spellingOf(c)
	if err != nil {
		return err
	}
	plain, err := c.plain()
	if err != nil {
		return err
	}
	var pair opaquePair
	if pair.ID, err = read(s); err != nil {
		return err
	}
	if pair.Public, err = s.encode(pair.ID); err != nil {
		return err
	}
	return sendEither(c, plain, pair, text(pair))
}
