package autoinc

// This file writes the row with ID -1, which holds the range.

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/core/counter"
	"github.com/allot/allot/internal/core/history"
	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
)

// updateRangeRow makes the writes to a valid range's row that must be committed together
// with the next tickets. Usually there are none.
func (t *table) updateRangeRow(ctx context.Context, tx *sqltx.Tx, v history.View, state tableState) error {
	identity := state.identity.String()
	onGalera, moved, firstTicket := v.Cluster != "", state.Identity != identity, state.HighestRow == 0
	if tx.Autocommit && (onGalera || moved || firstTicket) {
		return errNeedsTransaction
	}
	if onGalera {
		// A node's counter is above only the tickets that have reached that node. This write
		// makes the transaction fail if another node has issued tickets meanwhile.
		if _, err := tx.Exec(ctx, sqltext.TouchTicketRange, rand.Int64()); err != nil {
			return err
		}
	}
	if moved {
		t.forgetState()
		if _, err := tx.Exec(ctx, t.store.Dialect.UpdateTicketIdentity(), identity, state.Identity); err != nil {
			return err
		}
	}
	if firstTicket {
		t.forgetState()
		if _, err := tx.Exec(ctx, sqltext.MarkFirstTicket); err != nil {
			return err
		}
	}
	return nil
}

// refill reserves a range for n tickets, unless another process has done so since seen
// was read.
func (t *table) refill(ctx context.Context, seen tableState, n int) error {
	defer t.forgetState()
	t.deletedBelow = 0 // so that the next DELETE finds rows that were committed after an earlier one
	if seen.tagLag() > maxCatchUp {
		if err := t.store.CatchUp(ctx, Tag, seen.highestKnown()); err != nil {
			return err
		}
	}
	var state tableState
	return t.store.Refill(ctx, Tag, counter.Dispenser{
		Need: func(ctx context.Context, tx *sqltx.Tx, v history.View) (_ counter.Request, err error) {
			if state, err = t.readState(ctx, tx, v); err != nil {
				return counter.Request{}, err
			}
			// No reading shows that the counter went back. That still holds if the range is the same.
			state.counterWentBack = seen.counterWentBack && state.After == seen.After
			return state.reservationFor(n), nil
		},
		Install: func(ctx context.Context, tx *sqltx.Tx, segment allot.Segment) error {
			next, raiseCounter := state.nextRange(segment.First, segment.Last)
			if raiseCounter {
				if err := tx.ExecAll(ctx, t.store.Dialect.RaiseTicketCounter(next.After)...); err != nil {
					return err
				}
			}
			values := []any{next.Identity, next.After, next.Last, next.ReservedSize, next.ReservedAt}
			_, err := tx.Exec(ctx, t.store.Dialect.SetTicketRange(), slices.Concat(values, values)...)
			return err
		},
	})
}
