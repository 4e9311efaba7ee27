package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/allot/allot/opaque"
)

func opaqueCommand() *cobra.Command {
	return parent("opaque", "Turn IDs into public ones that cannot be counted, and back",
		`  export ALLOT_KEY=$(openssl rand -hex 32)    # once: keep it for good
  allot opaque encode order 1 2 3 --digits 12`,
		codecCommand("encode", "Print the public ID of each ID", `  allot opaque encode order 1 2 3 --digits 12
  allot next order -n 5 | allot opaque encode order --bits 53 --text`, encodeValue),
		codecCommand("decode", "Print the ID behind each public ID", `  allot opaque decode order 222916327843 --digits 12
  allot opaque decode order --digits 12 --text < public.txt`, decodeValue),
	)
}

func encodeValue(codec *opaque.Codec, text bool, value string) (string, error) {
	id, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
	switch {
	case err != nil:
		return "", fmt.Errorf("%.24q is not an ID; give one whole number from 1 to %d, in digits only", value, codec.Max())
	case text:
		return codec.EncodeText(id)
	}
	return codec.EncodeDecimal(id)
}

func decodeValue(codec *opaque.Codec, text bool, value string) (string, error) {
	if text {
		id, err := codec.DecodeText(value)
		return itoa(id), err
	}
	id, err := codec.DecodeDecimal(value)
	if err != nil {
		if _, asText := codec.DecodeText(value); asText == nil {
			return "", fmt.Errorf("%w; if it is the text form, add --text", err)
		}
	}
	return itoa(id), err
}

func codecCommand(verb, short, example string, convert func(codec *opaque.Codec, text bool, value string) (string, error)) *cobra.Command {
	c := &cobra.Command{
		Use:   verb + " TAG [VALUE...] (--digits N | --bits N)",
		Short: short,
		Long: short + `, one a line. With no VALUE, or with -, values
come from stdin, one a line.

The key is ALLOT_KEY, in hex. Another key, tag or width gives other results, and
no error.`,
		Example: example,
		Args: func(c *cobra.Command, args []string) error {
			return takes("TAG")(c, args[:min(len(args), 1)])
		},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var digits, bits int64
	c.Flags().Var(number{value: &digits, least: 1}, "digits", "the width in decimal digits, 6 to 18")
	c.Flags().Var(number{value: &bits, least: 1}, "bits", "the width in bits, 20 to 63")
	text := c.Flags().Bool("text", false, "public IDs are short base-32 text, not decimal")
	c.RunE = func(c *cobra.Command, args []string) error {
		codec, err := newCodec(tagArg(args[0]), opaque.Config{Digits: int(digits), Bits: int(bits)})
		if err != nil {
			return err
		}
		return convertValues(c, args[1:], func(value string) (string, error) { return convert(codec, *text, value) })
	}
	return c
}

func newCodec(tag string, cfg opaque.Config) (*opaque.Codec, error) {
	hexKey := os.Getenv("ALLOT_KEY")
	switch {
	case tag == "":
		return nil, errors.New("the tag is empty")
	case cfg == opaque.Config{}:
		return nil, errors.New("give the width, with --digits N or --bits N")
	case hexKey == "":
		return nil, errors.New("ALLOT_KEY is not set; make a key once with `openssl rand -hex 32`, and keep it for good")
	}
	key, err := opaque.ParseKey(hexKey)
	if err != nil {
		return nil, fmt.Errorf("ALLOT_KEY: %w", err)
	}
	return opaque.New(key, tag, cfg)
}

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
// bytes, which would leave a typed "1" unanswered, so ASCII goes around it.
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
