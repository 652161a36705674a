package spmd

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/datatype/codec"
)

// Any reports whether cond is true on at least one rank.
func Any(ctx context.Context, c *comm.Comm, cond bool) (bool, error) {
	return coll.AllreduceValue(anyHelper.Within(ctx), c, cond, coll.LOr)
}

// All reports whether cond is true on every rank.
func All(ctx context.Context, c *comm.Comm, cond bool) (bool, error) {
	return coll.AllreduceValue(allHelper.Within(ctx), c, cond, coll.LAnd)
}

// Same reports whether all ranks hold exactly the same v, which may be any value
// that can be sent. Floats are compared bit for bit, so a NaN equals itself and
// 0 differs from -0. Pointers are followed, and nil differs from empty.
func Same[T any](ctx context.Context, c *comm.Comm, v T) (bool, error) {
	type encoded struct {
		Type [0]T // so that ranks that differ in T get ErrMismatch
		Data []byte
	}
	ctx = sameHelper.Within(ctx)
	mine, err := codec.Canonical(v)
	if err != nil {
		err = fmt.Errorf("spmd.Same: %w: %w", comm.ErrInvalid, err)
	}
	if err := Agree(ctx, c, err); err != nil {
		return false, err
	}
	first, err := coll.BcastValue(ctx, c, encoded{Data: mine}, 0)
	if err != nil {
		return false, err
	}
	return All(ctx, c, bytes.Equal(mine, first.Data))
}

// A Failure is the error that [Agree] returns on every rank when some have failed.
type Failure struct {
	Ranks []int // those that failed, in increasing order
	Err   error // the error of Ranks[0]: the original on that rank, and on the others as [comm.SendValue] delivers it
}

func (f *Failure) Error() string {
	if len(f.Ranks) == 1 {
		return fmt.Sprintf("rank %d failed: %v", f.Ranks[0], f.Err)
	}
	return fmt.Sprintf("%d ranks failed, among them rank %d: %v", len(f.Ranks), f.Ranks[0], f.Err)
}

func (f *Failure) Unwrap() error { return f.Err }

// agreedOn returns f, which every rank of c has got, and notes whose it is for the job's report.
func (f *Failure) agreedOn(c *comm.Comm) *Failure {
	if len(f.Ranks) == 1 {
		(*collective.Comm)(c).Group().NoteAgreed(f, f.Ranks[0], fmt.Sprint(f.Err))
	}
	return f
}

// Agree lets ranks stop together after a step that may fail on only some of them.
// It returns nil if err is nil on every rank, and otherwise a [*Failure] on every
// rank; c stays usable. If the ranks cannot be reached, it returns that error,
// joined to err.
//
// If the ranks return the Failure, shmrun and package commtest report it once.
func Agree(ctx context.Context, c *comm.Comm, err error) error {
	failure, commErr := findFailure(agreeHelper.Within(ctx), c, err)
	switch {
	case commErr != nil:
		return errors.Join(err, commErr)
	case failure != nil:
		return failure.agreedOn(c)
	}
	return nil
}

func findFailure(ctx context.Context, c *comm.Comm, own error) (*Failure, error) {
	if some, err := Any(ctx, c, own != nil); !some || err != nil {
		return nil, err
	}
	failed, err := coll.AllgatherValue(ctx, c, own != nil)
	if err != nil {
		return nil, err
	}
	failure := &Failure{Err: own}
	for rank := range failed {
		if failed[rank] {
			failure.Ranks = append(failure.Ranks, rank)
		}
	}
	theirs, err := coll.BcastValue(ctx, c, own, failure.Ranks[0])
	if c.Rank() != failure.Ranks[0] {
		failure.Err = theirs
	}
	return failure, err
}
