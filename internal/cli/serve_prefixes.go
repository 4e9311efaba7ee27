package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot/allot"
	"github.com/allot/allot/opaque"
)

// prefixSettings are the values of --opaque-prefix.
type prefixSettings []string

func (p *prefixSettings) addFlag(c *cobra.Command) {
	c.Flags().StringArrayVar((*[]string)(p), "opaque-prefix", nil, "serve a tag's prefixed public IDs under ALLOT_KEY: `TAG=PREFIX`, as in order=ord")
}

func (p prefixSettings) codecs() (map[string]*opaque.Prefixed, error) {
	codecs := map[string]*opaque.Prefixed{}
	for _, setting := range p {
		equals := strings.LastIndex(setting, "=")
		if equals < 0 {
			// The text is not echoed: it may be the key, given by mistake.
			return nil, fmt.Errorf("%w: --opaque-prefix takes TAG=PREFIX, as in order=ord", allot.ErrInvalid)
		}
		tag := tagArg(setting[:equals])
		if codecs[tag] != nil {
			return nil, fmt.Errorf("%w: --opaque-prefix names tag %q twice; a tag has one prefix", allot.ErrInvalid, tag)
		}
		codec, err := newPrefixed(tag, setting[equals+1:])
		if err != nil {
			return nil, fmt.Errorf("--opaque-prefix: %w", err)
		}
		codecs[tag] = codec
	}
	return codecs, nil
}
