package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/wire"
)

// maxBody is the size limit of a request body, in bytes.
const maxBody = 4 << 10

// wantsText reports whether the caller asks for text. A client that accepts both
// JSON and text gets JSON.
func (c call) wantsText() (bool, error) {
	if _, given := c.query.get("format"); given {
		format, err := c.query.choice("format", "json", "text")
		return format == "text", err
	}
	accept := strings.ToLower(header(c.r, "Accept"))
	return strings.Contains(accept, "text/plain") && !strings.Contains(accept, "application/json"), nil
}

// header is [http.Header.Get] for a name in canonical form, which it need not convert.
func header(r *http.Request, name string) string {
	if values := r.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// An integer is a JSON number, or a string that holds one.
type integer int64

func (n *integer) UnmarshalJSON(text []byte) error {
	v, err := strconv.ParseInt(strings.Trim(string(text), `" `), 10, 64)
	if err != nil {
		return fmt.Errorf("%.24s is not a whole number below 2^63", text)
	}
	*n = integer(v)
	return nil
}

// readJSON reads the body as JSON whatever its Content-Type, because `curl -d`
// labels it as a form.
func readJSON[T any](c call, maxBytes int64) (value T, err error) {
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, maxBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return value, fmt.Errorf("%w: the most is %d bytes", wire.ErrTooLarge, maxBytes)
	}
	dec := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\uFEFF"))))
	dec.DisallowUnknownFields()
	if err == nil {
		err = dec.Decode(&value)
	}
	if err == nil && dec.More() {
		err = errors.New("more follows the first value")
	}
	if err != nil {
		return value, fmt.Errorf("%w: the body must be one JSON object, as /openapi.yaml describes: %w", allot.ErrInvalid, err)
	}
	return value, nil
}
