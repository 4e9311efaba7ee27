package httpapi

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/allot/allot"
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/service"
)

const (
	// maxTagsRead is the most tags that one query reads, and so the most that one
	// request holds in memory.
	maxTagsRead = 1000

	// A client that reads the whole list has this long for each maxTagsRead tags.
	streamTimeout = 30 * time.Second
)

type tagList struct {
	Tags []allocator.TagInfo `json:"tags"`
	Next string              `json:"next,omitempty"` // the parameter "after" of the next page
}

// listTags answers with one page if the caller gives a limit, and otherwise with
// every tag.
func (h *Handler) listTags(c call) error {
	prefix, _ := c.query.get("prefix")
	after, badAfter := afterParameter(c)
	limit, badLimit := c.query.number("limit", 0, 1, maxTagsRead)
	if err := cmp.Or(badAfter, badLimit); err != nil {
		return err
	}
	q := allocator.TagQuery{Prefix: prefix, After: after, Limit: cmp.Or(int(limit), h.dashboard.tagsPerRead)}
	tags, next, err := h.readTags(c.r.Context(), c.caller, q)
	if err != nil {
		return err
	}
	if limit > 0 || next == "" {
		return sendOK(c, tagList{Tags: append([]allocator.TagInfo{}, tags...), Next: cursorOf(next)})
	}
	q.After = next
	if err := h.streamTags(c, tags, q); err != nil {
		// The status has been sent. Breaking the connection, with the JSON left open,
		// is the only way to keep the client from taking a part for the whole.
		h.service.Report(c.r.Context(), c.r.Pattern, "", err)
		panic(http.ErrAbortHandler)
	}
	return nil
}

// streamTags sends first and then all the pages from rest on, as one [tagList].
func (h *Handler) streamTags(c call, first []allocator.TagInfo, rest allocator.TagQuery) error {
	header := c.w.Header()
	header["Content-Type"], header["Cache-Control"] = jsonType, noStore
	header.Set("X-Content-Type-Options", "nosniff")

	separator := `{"tags":[`
	send := func(tags []allocator.TagInfo) error {
		if len(tags) == 0 {
			return nil
		}
		array, err := json.Marshal(tags)
		if err != nil {
			return err
		}
		// A writer that has no deadline to extend is left as it is.
		_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(streamTimeout))
		_, err = fmt.Fprintf(c.w, "%s%s", separator, array[len("["):len(array)-len("]")])
		separator = ","
		return err
	}
	if err := send(first); err != nil {
		return err
	}
	for rest.After != "" {
		tags, next, err := h.readTags(c.r.Context(), c.caller, rest)
		if err == nil {
			err = send(tags)
		}
		if err != nil {
			return err
		}
		rest.After = next
	}
	_, err := fmt.Fprintln(c.w, "]}")
	return err
}

// readTags is [allocator.Allocator.TagPage] for the tags that a caller reaches.
func (h *Handler) readTags(ctx context.Context, caller *service.Grant, q allocator.TagQuery) (tags []allocator.TagInfo, next string, err error) {
	if !caller.Limited() {
		return h.alloc.TagPage(ctx, q)
	}
	// Filtering the table's pages would read all of it, and next would name another's tag.
	names := slices.DeleteFunc(slices.SortedFunc(slices.Values(caller.Tags()), compareNames), func(name string) bool {
		return !hasPrefix(name, q.Prefix) || compareNames(name, q.After) <= 0
	})
	found, err := h.dashboard.monitor.Tags(ctx, names...)
	if err != nil {
		return nil, "", err
	}
	for _, tag := range found {
		if len(tags) == q.Limit {
			return tags, tags[len(tags)-1].Name, nil
		}
		if tag.Stored {
			tags = append(tags, tag.TagInfo)
		}
	}
	return tags, "", nil
}

// compareNames orders tags by name, ignoring case.
func compareNames(a, b string) int {
	return cmp.Or(strings.Compare(strings.ToLower(a), strings.ToLower(b)), strings.Compare(a, b))
}

// hasPrefix reports whether a tag's name starts with prefix, ignoring case.
func hasPrefix(name, prefix string) bool {
	return strings.HasPrefix(strings.ToLower(name), strings.ToLower(prefix))
}

// cursorMark starts every cursor, so that a tag's name is not mistaken for one.
const cursorMark = "after."

// cursorOf encodes the last name of a page, so that a client can put it in a URL as
// it is. The cursor of "" is "".
func cursorOf(name string) string {
	if name == "" {
		return ""
	}
	return cursorMark + base64.RawURLEncoding.EncodeToString([]byte(name))
}

// afterParameter undoes [cursorOf].
func afterParameter(c call) (name string, err error) {
	cursor, _ := c.query.get("after")
	encoded, marked := strings.CutPrefix(cursor, cursorMark)
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || (cursor != "" && !marked) {
		return "", fmt.Errorf("%w: after is %.24q; give the value that the previous page has as next", allot.ErrInvalid, cursor)
	}
	return string(decoded), nil
}
