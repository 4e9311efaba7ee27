package cli

// This file reads the values of `allot opaque`, from its arguments or from standard input.

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// convertValues prints one line for each argument or, with none, for each line of
// stdin. It stops at the first bad value, having printed those before it.
func convertValues(c *cobra.Command, args []string, convert func(string) (string, error)) (err error) {
	out := bufio.NewWriter(c.OutOrStdout())
	defer func() {
		if flushErr := out.Flush(); err == nil {
			err = flushErr
		}
	}()
	emit := func(value string) error {
		result, err := convert(value)
		if err == nil {
			_, err = out.WriteString(result + "\n")
		}
		return err
	}
	if len(args) == 0 || len(args) == 1 && args[0] == "-" {
		return eachLine(c.Context(), c.InOrStdin(), out, emit)
	}
	for _, value := range args {
		if err := emit(value); err != nil {
			return err
		}
	}
	return nil
}

// eachLine calls f with each line of in that is not blank. It flushes out
// whenever it may have to wait, so that a person or a co-process gets its answer.
func eachLine(ctx context.Context, in io.Reader, out *bufio.Writer, f func(string) error) error {
	// Reading stdin cannot be cancelled, but reading this pipe can.
	pipe, feed := io.Pipe()
	defer pipe.Close()
	defer context.AfterFunc(ctx, func() { feed.CloseWithError(ctx.Err()) })()
	go func() {
		_, err := io.Copy(feed, withoutBOM(in))
		feed.CloseWithError(err)
	}()

	lines := bufio.NewScanner(flushFirst{pipe, out})
	n := 1
	// After a failed read, Scan would yield the first part of a value.
	for ; lines.Scan() && lines.Err() == nil; n++ {
		if value := strings.TrimSpace(lines.Text()); value != "" {
			if err := f(value); err != nil {
				return fmt.Errorf("line %d: %w", n, err)
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is too long; give one value a line", n)
	}
	return lines.Err()
}

// withoutBOM honours a UTF-8 or UTF-16 byte order mark. The decoder waits for three
// bytes, so someone who types "1" and Enter would get no answer. Input that starts with an
// ASCII character therefore skips the decoder.
func withoutBOM(in io.Reader) io.Reader {
	r := bufio.NewReader(in)
	first, err := r.Peek(1)
	switch {
	case errors.Is(err, io.EOF):
		return strings.NewReader("") // a terminal would block if read again
	case err == nil && first[0] < utf8.RuneSelf:
		return r
	}
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// flushFirst is a reader that flushes out before each read.
type flushFirst struct {
	in  io.Reader
	out *bufio.Writer
}

func (f flushFirst) Read(p []byte) (int, error) {
	if err := f.out.Flush(); err != nil {
		return 0, err
	}
	return f.in.Read(p)
}
