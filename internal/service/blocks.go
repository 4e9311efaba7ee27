package service

// This file hands out consecutive IDs, for a client to issue from its own memory.

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/allot/allot"
)

// TakeSegment returns a segment of about want IDs from the server's buffer, all of them
// greater than above.
func (s *Service) TakeSegment(ctx context.Context, tag string, want, above int64) (allot.Segment, error) {
	// A tag that is not in memory yet must wait for the database before its settings
	// are read, or a slow answer would leave it with the defaults.
	if err := s.alloc.Warm(ctx, tag); err != nil {
		return allot.Segment{}, err
	}
	state, allowance := s.limitsOf(tag)
	size, next := allowance.takeSegment(time.Now(), state.TagInfo, want, s.cfg.MaxSegment)
	seg, err := s.alloc.Sequence(tag).Lease(ctx, size, above)
	if err != nil {
		// ErrUnsafe means that even a new reservation was not above the caller's IDs. That
		// reservation is spent, so the allowance is not refunded.
		if !errors.Is(err, allot.ErrUnsafe) {
			allowance.refundSegment(size)
		}
		return allot.Segment{}, err
	}
	allowance.refundSegment(size - seg.Len())
	seg.Step, seg.MaxStep = min(seg.Step, next), min(seg.MaxStep, next)
	return seg, nil
}

// TakeBlock returns the last of n consecutive IDs of a tag, in scheme Segment or Ordered.
func (s *Service) TakeBlock(ctx context.Context, scheme Scheme, tag string, n int64) (last int64, err error) {
	state, allowance := s.limitsOf(tag)
	if err := state.check(n, scheme == Segment); err != nil {
		return 0, err
	}
	if !allowance.takeBlock(time.Now(), state.TagInfo, n) {
		return 0, fmt.Errorf("%w: %w: tag %q has given out its allowance for large blocks, which refills at %d IDs a second; ask for at most %d at a time, or raise the budget with `allot tag set --max-rate`",
			allot.ErrUnavailable, allot.ErrOverBudget, tag, shareOfBudget(state.TagInfo).Rate, SmallBatch)
	}
	if scheme == Ordered {
		return s.orderedBlock(ctx, tag, n)
	}
	block, err := s.alloc.Sequence(tag).Block(ctx, n)
	if err != nil {
		allowance.refundBlock(n)
	}
	return block.Last, err
}

// orderedBlock takes n ordered IDs. It may use IDs up even when it fails, so its
// allowance is never refunded.
func (s *Service) orderedBlock(ctx context.Context, tag string, n int64) (last int64, err error) {
	ids := make([]int64, n)
	generator, err := s.Generator(Ordered, tag)
	if err != nil {
		return 0, err
	}
	if err := generator.Fill(ctx, ids); err != nil {
		return 0, err
	}
	// They have a gap only if they took several reservations and another process got in between.
	if ids[n-1]-ids[0] != n-1 {
		return 0, fmt.Errorf("%w: tag %q gave no %d consecutive IDs; ask for fewer, or raise its max rate", allot.ErrUnavailable, tag, n)
	}
	return ids[n-1], nil
}
