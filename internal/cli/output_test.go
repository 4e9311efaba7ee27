package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"testing"

	"github.com/spf13/cobra"

	"github.com/allot/allot/internal/expect"
)

func reportCommand(t *testing.T, args ...string) (*cobra.Command, *bytes.Buffer) {
	c, out := jsonFlag(&cobra.Command{}), new(bytes.Buffer)
	c.SetOut(out)
	expect.NoError(t, c.ParseFlags(args))
	return c, out
}

func TestAStreamedReportIsWrittenWhileItIsRead(t *testing.T) {
	failure := errors.New("the database went away")
	for _, args := range [][]string{nil, {"--json"}} {
		c, out := reportCommand(t, args...)
		rows := func(yield func(string, error) bool) {
			for range alignedRows {
				yield("tenant-1000000", nil)
			}
			expect.Equal(t, "output before the last row", out.Len() > 0, true)
			yield("", failure)
		}
		expect.Error(t, reportStream(c, rows, []string{"TAG", "STEP"}, func(tag string) []string { return []string{tag, "1"} }), failure)
		expect.Equal(t, "a part of the list passes for JSON", json.Valid(out.Bytes()), false)
	}
}

func TestAStreamedArrayIsTheSameTextAsOneThatIsPrintedWhole(t *testing.T) {
	type row = map[string][]string
	for _, rows := range [][]row{{}, {{"<a>": {"\n"}}}, {{"a": nil}, {"b": {"c", "d"}}}} {
		streaming, streamed := reportCommand(t, "--json")
		printing, whole := reportCommand(t)
		expect.NoError(t, report(streaming, rows, nil, nil))
		expect.NoError(t, printJSON(printing, rows))
		expect.Equal(t, "JSON", streamed.String(), whole.String())
	}
}
