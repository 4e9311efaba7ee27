package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot/allot/internal/publicid"
	"github.com/allot/allot/opaque"
)

func opaqueCommand() *cobra.Command {
	return parent("opaque", "Turn IDs into public ones that cannot be counted, and back",
		`  export ALLOT_KEY=$(openssl rand -hex 32)    # once: keep it for good
  allot opaque encode order 1 2 3 --prefix ord`,
		codecCommand("encode", "Print the public ID of each ID", `  allot opaque encode order 1 2 3 --prefix ord
  allot opaque encode order 1 2 3 --digits 12
  allot next order -n 5 | allot opaque encode order --bits 53 --text`, encodeValue),
		codecCommand("decode", "Print the ID behind each public ID", `  allot opaque decode order --prefix ord < public.txt
  allot opaque decode order 222916327843 --digits 12
  allot opaque decode order 6FKDJED3 --digits 12 --text`, decodeValue),
	)
}

func encodeValue(f publicid.Form, value string) (string, error) {
	id, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
	if err != nil {
		return "", fmt.Errorf("%.24q is not an ID; give one whole number from 1 to %d, in digits only", value, f.Max)
	}
	return f.Encode(id)
}

func decodeValue(f publicid.Form, value string) (string, error) {
	id, err := f.Decode(value)
	return itoa(id), err
}

func prefixedForm(tag, prefix string) (publicid.Form, error) {
	codec, err := newPrefixed(tag, prefix)
	return publicid.Prefixed(codec), err
}

func fixedWidthForm(tag string, width opaque.Config, text bool) (publicid.Form, error) {
	codec, err := newCodec(tag, width)
	switch {
	case err != nil:
		return publicid.Form{}, err
	case text:
		return publicid.Base32(codec), nil
	}
	form := publicid.Decimal(codec)
	form.Decode = func(value string) (int64, error) {
		id, err := codec.DecodeDecimal(value)
		if err != nil {
			if _, asText := codec.DecodeText(value); asText == nil {
				return 0, fmt.Errorf("%w; if it is the text form, add --text", err)
			}
		}
		return id, err
	}
	return form, nil
}

func codecCommand(verb, short, example string, convert func(publicid.Form, string) (string, error)) *cobra.Command {
	c := &cobra.Command{
		Use:   verb + " TAG [VALUE...] (--prefix P | --digits N | --bits N)",
		Short: short,
		Long: short + `, one a line. With no VALUE, or with -, values
come from stdin, one a line.

The key is ALLOT_KEY, in hex. To rotate it, write OLD,1:NEW. With --prefix, the
highest key encodes, every key decodes, and a mistake is an error. --digits and
--bits use key 0, and another key, tag or width gives other results and no error.`,
		Example: example,
		Args: func(c *cobra.Command, args []string) error {
			return takes("TAG")(c, args[:min(len(args), 1)])
		},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var digits, bits int64
	prefix := c.Flags().String("prefix", "", "public IDs are this prefix, an underscore and 20 characters with a checksum")
	c.Flags().Var(number{value: &digits, least: 1}, "digits", "the width in decimal digits, 6 to 18")
	c.Flags().Var(number{value: &bits, least: 1}, "bits", "the width in bits, 20 to 63")
	text := c.Flags().Bool("text", false, "with a width, public IDs are short base-32 text, not decimal")
	c.RunE = func(c *cobra.Command, args []string) (err error) {
		var form publicid.Form
		tag, prefixed := tagArg(args[0]), c.Flags().Changed("prefix")
		width := opaque.Config{Digits: int(digits), Bits: int(bits)}
		switch {
		case prefixed && (width != opaque.Config{} || *text):
			err = errors.New("prefixed IDs have one form; give --prefix without --digits, --bits or --text")
		case prefixed:
			form, err = prefixedForm(tag, *prefix)
		case width == opaque.Config{}:
			err = errors.New("give --prefix P, or a width with --digits N or --bits N")
		default:
			form, err = fixedWidthForm(tag, width, *text)
		}
		if err != nil {
			return err
		}
		return convertValues(c, args[1:], func(value string) (string, error) { return convert(form, value) })
	}
	return c
}

// ringFor returns the keys for a tag's public IDs.
func ringFor(tag string) (opaque.Ring, error) {
	keys, err := secret("ALLOT_KEY")
	switch {
	case err != nil:
		return opaque.Ring{}, err
	case tag == "":
		return opaque.Ring{}, errors.New("the tag is empty")
	case keys == "":
		return opaque.Ring{}, errors.New("ALLOT_KEY is not set; make a key once with `openssl rand -hex 32`, and keep it for good")
	}
	ring, err := opaque.ParseRing(keys)
	if err != nil {
		return opaque.Ring{}, fmt.Errorf("ALLOT_KEY: %w", err)
	}
	return ring, nil
}

func newPrefixed(tag, prefix string) (*opaque.Prefixed, error) {
	ring, err := ringFor(tag)
	if err != nil {
		return nil, err
	}
	return opaque.NewPrefixed(ring, tag, prefix)
}

func newCodec(tag string, width opaque.Config) (*opaque.Codec, error) {
	ring, err := ringFor(tag)
	if err != nil {
		return nil, err
	}
	key, ok := ring.Key(0)
	if !ok {
		return nil, errors.New("ALLOT_KEY has no key 0, which public IDs with no prefix always use; put it back, as in OLD,1:NEW")
	}
	return opaque.New(key, tag, width)
}
