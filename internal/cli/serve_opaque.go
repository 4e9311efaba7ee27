package cli

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/allot/allot"
	"github.com/allot/allot/opaque"
)

var opaqueSetting = regexp.MustCompile(`(?i)^(.*)=\s*(\d{1,2})[\s-]*(digit|bit)s?\s*$`)

// opaqueCodecs returns the codecs that the values of --opaque describe, by tag.
func opaqueCodecs(settings []string) (map[string]*opaque.Codec, error) {
	codecs := map[string]*opaque.Codec{}
	for _, setting := range settings {
		match := opaqueSetting.FindStringSubmatch(setting)
		if match == nil {
			// The text is not echoed: it may be the key, given by mistake.
			return nil, fmt.Errorf("%w: --opaque takes TAG=WIDTH, as in order=12digits or order=53bits", allot.ErrInvalid)
		}
		tag := tagArg(match[1])
		if codecs[tag] != nil {
			return nil, fmt.Errorf("%w: --opaque names tag %q twice; a tag has one width", allot.ErrInvalid, tag)
		}
		width, err := strconv.Atoi(match[2])
		if err != nil {
			return nil, err
		}
		cfg := opaque.Config{Digits: width}
		if strings.EqualFold(match[3], "bit") {
			cfg = opaque.Config{Bits: width}
		}
		if codecs[tag], err = newCodec(tag, cfg); err != nil {
			return nil, fmt.Errorf("--opaque: %w", err)
		}
	}
	return codecs, nil
}

// prefixedCodecs returns the codecs that the values of --opaque-prefix describe, by tag.
func prefixedCodecs(settings []string) (map[string]*opaque.Prefixed, error) {
	codecs := map[string]*opaque.Prefixed{}
	for _, setting := range settings {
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
