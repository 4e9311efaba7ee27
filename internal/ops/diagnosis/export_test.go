package diagnosis

import (
	"context"

	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/core/sqltx"
)

// SmallTable is the most tags that a survey scans without going to the background.
const SmallTable = smallTable

// ScanInStrides is Scan with a stride that lets a test cross several with a few rows.
func (r Rules) ScanInStrides(ctx context.Context, runner *sqltx.Runner, keep, stride int, bufferOf func(string) dualbuffer.Stats) (Summary, error) {
	return r.scan(ctx, runner, keep, stride, bufferOf)
}
