// Package allot is the vocabulary that Allot's ID schemes share. Most programs
// start at package allocator.
//
// The promise: an ID is positive and is issued at most once within its tag.
// From one process a tag's IDs rise. Gaps are normal. When Allot cannot be sure
// that an ID is new, it returns an error.
package allot

import "context"

// A Generator hands out unique positive IDs. It is safe for concurrent use.
type Generator interface {
	// Next returns one ID.
	Next(ctx context.Context) (int64, error)
	// Fill sets every element of ids to a new ID, in rising order. They need not
	// be consecutive. After an error, use none of them.
	Fill(ctx context.Context, ids []int64) error
}

// A Source durably reserves IDs that it never returns again. It is safe for
// concurrent use.
type Source interface {
	// Reserve returns a segment of at least one ID, above every segment of the
	// tag that it returned before. want is only a request: the source rounds it up to
	// whole steps and may give less, to honour the tag's largest step and its
	// limit. A want below 1 asks for one step.
	Reserve(ctx context.Context, tag string, want int64) (Segment, error)
}

// A Releaser is a Source that can take back IDs that were never issued.
type Releaser interface {
	// Release hands back the unused tail of the caller's last segments. It does
	// nothing if anyone has reserved since. It must not be retried: by then the
	// same IDs may belong to someone else.
	Release(ctx context.Context, tag string, unused Segment) error
}

// A Segment is the run of IDs from First to Last, both included.
type Segment struct {
	First, Last int64

	// Step and MaxStep tell a buffer how the source sizes the tag's segments: in
	// multiples of Step, and at present no larger than MaxStep. Zero means that
	// there is no such rule.
	Step, MaxStep int64
}

// Len returns the number of IDs in s.
func (s Segment) Len() int64 { return s.Last - s.First + 1 }
