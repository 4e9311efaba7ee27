package counter

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// MaxTagLength is the width of the biz_tag column, in characters.
const MaxTagLength = 64

// storable refuses a name that the biz_tag column cannot hold.
func storable(tag string) error {
	switch {
	case tag == "":
		return fmt.Errorf("%w: the tag is empty; give a name such as \"order\"", allot.ErrInvalid)
	case len(tag) > 4*MaxTagLength || utf8.RuneCountInString(tag) > MaxTagLength:
		return fmt.Errorf("%w: the tag %.20q… is longer than %d characters; shorten it", allot.ErrInvalid, tag, MaxTagLength)
	case !isText(tag):
		return fmt.Errorf("%w: the tag %q is not UTF-8 text", allot.ErrInvalid, tag)
	}
	return nil
}

// isText reports whether every database accepts s as text.
func isText(s string) bool { return utf8.ValidString(s) && !strings.ContainsRune(s, 0) }

// CheckTag refuses a name that a new tag must not have.
func CheckTag(tag string) error {
	if err := storable(tag); err != nil {
		return err
	}
	if strings.TrimSpace(tag) != tag || strings.ContainsFunc(tag, Invisible) {
		return fmt.Errorf("%w: the tag %+q has an invisible character, or a space at one end; remove it", allot.ErrInvalid, tag)
	}
	return nil
}

// Invisible reports whether a character leaves no mark. Go counts fillers such as
// U+3164 as letters, and the blank Braille cell as a symbol.
func Invisible(r rune) bool {
	return !unicode.IsPrint(r) || unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r) || r == '\u2800'
}

// Appearance returns the same text for two names that a reader would take for one:
// those that differ only in case, in width, in how an accent is encoded, or in a variation selector.
func Appearance(tag string) string {
	return strings.ToLower(strings.ToUpper(norm.NFKC.String(without(unicode.Variation_Selector, tag))))
}

// without removes a class of characters from text.
func without(class *unicode.RangeTable, text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(class, r) {
			return -1
		}
		return r
	}, text)
}

// LookAlikes returns the stored tags that a reader would take for this one, among
// them the tag itself if it exists.
func LookAlikes(ctx context.Context, tx *sqltx.Tx, d sqltext.Dialect, tag string) ([]string, error) {
	look := Appearance(tag)
	found, err := similar(ctx, tx, d, slices.Compact([]string{tag, look})...)
	if err != nil || len(found) > 0 || !strings.ContainsFunc(tag, func(r rune) bool { return r > unicode.MaxASCII }) {
		return found, err
	}
	// A name outside ASCII has more spellings than can be looked up, so read all such names.
	// Only the creation of a tag gets this far, and never a request for an ID.
	err = tx.Select(ctx, &found, d.NonASCIITags())
	return slices.DeleteFunc(found, func(name string) bool { return Appearance(name) != look }), err
}

// similar returns the tags that match a likely spelling of any of the names, ignoring
// case. It uses the index.
func similar(ctx context.Context, tx *sqltx.Tx, d sqltext.Dialect, names ...string) (tags []string, err error) {
	var spellings []string
	for _, name := range names {
		// SQLite's lower knows only ASCII, and PostgreSQL's depends on the locale.
		for _, cased := range []string{name, strings.ToLower(name), strings.ToUpper(name), cases.Title(language.Und).String(name)} {
			spellings = append(spellings, cased, norm.NFC.String(cased), norm.NFD.String(cased))
		}
	}
	err = tx.Select(ctx, &tags, d.SimilarTags(len(spellings)), sqltx.Args(spellings)...)
	return tags, err
}

// unknown returns the error for a tag that has no row, which suggests a similar tag if there is one.
func (s *Store) unknown(ctx context.Context, tx *sqltx.Tx, tag string) error {
	trimmed := strings.TrimSpace(tag)
	found, err := similar(ctx, tx, s.Dialect, trimmed, without(unicode.Mn, norm.NFD.String(trimmed)))
	switch {
	case err != nil:
		return err
	case slices.Contains(found, tag):
		return sqltx.ErrConflict // created just now
	case len(found) > 0 && norm.NFC.String(found[0]) == norm.NFC.String(tag):
		return fmt.Errorf("%w %+q: did you mean %+q, whose accents are encoded in the other way?", allot.ErrUnknownTag, tag, found[0])
	case len(found) > 0:
		return fmt.Errorf("%w %q: did you mean %q?", allot.ErrUnknownTag, tag, found[0])
	}
	return fmt.Errorf("%w %q: create it with `allot tag create` or CreateTag", allot.ErrUnknownTag, tag)
}
