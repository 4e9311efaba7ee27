package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/idtext"
)

// batch is how many values are made and written at a time.
const batch = 8192

// stream writes n values to stdout in constant memory. more appends the text of
// the next count values to buf. A long run shows a progress bar if stderr is a
// terminal and stdout is not.
func stream(c *cobra.Command, n int64, more func(ctx context.Context, buf []byte, count int) ([]byte, error)) error {
	bar := progressbar.NewOptions64(n,
		progressbar.OptionSetVisibility(n > 10*batch && term.IsTerminal(int(os.Stderr.Fd())) && !term.IsTerminal(int(os.Stdout.Fd()))),
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionShowCount(), progressbar.OptionClearOnFinish())
	var buf []byte
	for n > 0 {
		count := int(min(n, batch))
		err := c.Context().Err()
		if err == nil {
			buf, err = more(c.Context(), buf[:0], count)
		}
		if err == nil {
			_, err = c.OutOrStdout().Write(buf)
		}
		if err != nil {
			_ = bar.Clear()
			return err
		}
		_ = bar.Add(count)
		n -= int64(count)
	}
	return nil
}

// printIDs writes n IDs, one a line.
func printIDs(c *cobra.Command, gen allot.Generator, n int64) error {
	ids := make([]int64, min(n, batch))
	return stream(c, n, func(ctx context.Context, buf []byte, count int) ([]byte, error) {
		if err := gen.Fill(ctx, ids[:count]); err != nil {
			return nil, err
		}
		return idtext.Append(buf, ids[:count], "\n"), nil
	})
}

// jsonFlag gives a command the --json flag that [report] obeys.
func jsonFlag(c *cobra.Command) *cobra.Command {
	c.Flags().Bool("json", false, "print JSON, with IDs as strings")
	return c
}

func wantsJSON(c *cobra.Command) bool {
	asJSON, _ := c.Flags().GetBool("json")
	return asJSON
}

// report prints rows as a table, or as a JSON array with --json.
func report[T any](c *cobra.Command, rows []T, header []string, cells func(T) []string) error {
	return reportStream(c, func(yield func(T, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	}, header, cells)
}

// reportStream is [report] in constant memory. An error from rows ends it, and leaves
// JSON unfinished, so that no program takes a part of the list for the whole.
func reportStream[T any](c *cobra.Command, rows iter.Seq2[T, error], header []string, cells func(T) []string) error {
	out := bufio.NewWriterSize(c.OutOrStdout(), 64<<10)
	var err error
	if wantsJSON(c) {
		err = writeArray(out, rows)
	} else {
		err = writeTable(out, rows, header, cells)
	}
	return cmp.Or(err, out.Flush())
}

// alignedRows is how many rows of a table are held in memory, to align their columns.
const alignedRows = 10_000

func writeTable[T any](out io.Writer, rows iter.Seq2[T, error], header []string, cells func(T) []string) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.Join(header, "\t"))
	var n int
	for row, err := range rows {
		if err != nil {
			return err
		}
		line := cells(row)
		for i, cell := range line {
			line[i] = printable(cell)
		}
		fmt.Fprintln(table, strings.Join(line, "\t"))
		if n++; n%alignedRows == 0 {
			if err := table.Flush(); err != nil {
				return err
			}
		}
	}
	return table.Flush()
}

// writeArray writes the same text as [printJSON] does for a slice.
func writeArray[T any](out io.Writer, rows iter.Seq2[T, error]) error {
	var element bytes.Buffer
	encoder := jsonEncoder(&element, "  ")
	before, end := "[\n  ", "[]\n"
	for row, err := range rows {
		if err != nil {
			return err
		}
		element.Reset()
		element.WriteString(before)
		if err := encoder.Encode(row); err != nil {
			return err
		}
		if _, err := out.Write(bytes.TrimSuffix(element.Bytes(), []byte("\n"))); err != nil {
			return err
		}
		before, end = ",\n  ", "\n]\n"
	}
	_, err := io.WriteString(out, end)
	return err
}

func printJSON[T any](c *cobra.Command, value T) error {
	return jsonEncoder(c.OutOrStdout(), "").Encode(value)
}

// jsonEncoder returns an encoder that starts every line but the first with margin.
func jsonEncoder(out io.Writer, margin string) *json.Encoder {
	encoder := json.NewEncoder(out)
	encoder.SetIndent(margin, "  ")
	encoder.SetEscapeHTML(false)
	return encoder
}

// printable quotes text that could move the cursor or break a table.
func printable(s string) string {
	if strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
		return strconv.Quote(s)
	}
	return s
}

func itoa(n int64) string { return strconv.FormatInt(n, 10) }

// orNone shows a setting for which zero means none.
func orNone(n int64) string {
	if n == 0 {
		return "-"
	}
	return itoa(n)
}
