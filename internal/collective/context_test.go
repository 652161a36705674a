package collective

import (
	"errors"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/fault"
)

var errTest = errors.New("a failure")

// The borrower's last step waits for nobody, so only the recall can fail it.
func TestFailedCollectiveRecallsItsLoans(t *testing.T) {
	lender, borrower := newPair(t)
	call := &Call{Kind: plainKind}
	err := borrower.Run(t.Context(), call, func(x *Context) error {
		err := lender.Run(t.Context(), call, func(y *Context) error {
			memory, err := lender.Group().Host().Alloc(1000)
			if err != nil {
				return err
			}
			step, err := y.Everyone().Board.Lend(t.Context(), memory)
			if err != nil {
				return err
			}
			if _, err := x.Everyone().Board.Read(t.Context(), 0, step); err != nil {
				return err
			}
			return errTest
		})
		if err != errTest {
			return err
		}
		return x.Everyone().Board.Settle(t.Context())
	})
	if !errors.Is(err, fault.ErrAborted) || !strings.Contains(err.Error(), errTest.Error()) {
		t.Errorf("the borrower got %v", err)
	}
}

func TestOnlyARefusalLeavesTheCommunicatorWhole(t *testing.T) {
	for _, c := range []struct {
		name string
		body func(*Context) error
		next error
	}{
		{"refusal", func(*Context) error { return Refusal{Err: errTest} }, nil},
		{"error", func(*Context) error { return errTest }, fault.ErrAborted},
		{"panic", func(*Context) error { panic(errTest) }, fault.ErrAborted},
	} {
		world, call := newWorld(t, configFor("a", 0)), &Call{Kind: plainKind}
		func() {
			defer func() { _ = recover() }()
			if err := world.Run(t.Context(), call, c.body); !errors.Is(err, errTest) {
				t.Errorf("%s: Run returned %v", c.name, err)
			}
		}()
		if err := world.Run(t.Context(), call, func(*Context) error { return nil }); !errors.Is(err, c.next) {
			t.Errorf("%s: the next collective returned %v, want %v", c.name, err, c.next)
		}
	}
}
