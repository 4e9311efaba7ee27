package wire

import (
	"errors"
	"fmt"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/expect"
)

func TestAnErrorIsFinalForTheClientOnlyIfEveryServerWouldRepeatIt(t *testing.T) {
	for cause, final := range map[error]bool{
		allot.ErrUnknownTag: true, allot.ErrTagExists: true, allot.ErrExhausted: true,
		allot.ErrInvalid: true, allot.ErrSchema: true, allot.ErrUnsafe: true,
		allot.ErrUnavailable: false, errors.Join(allot.ErrUnavailable, allot.ErrSchema): false,
		ErrNoToken: false, ErrForbidden: false, errors.New("a driver's error"): false,
	} {
		err := fmt.Errorf("%w: the remedy", cause)
		expect.Equal(t, err.Error()+", on the server", allot.IsFinal(err), final)
		expect.Equal(t, err.Error()+", on the client", allot.IsFinal(ProblemOf(err).Err()), final)
	}
	// A closed allocator never issues an ID again, but the next server may.
	expect.Equal(t, "closed, on the server", allot.IsFinal(allot.ErrClosed), true)
	expect.Error(t, ProblemOf(allot.ErrClosed).Err(), allot.ErrUnavailable)
}
