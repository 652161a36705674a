package array

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/derive"
	"github.com/shmcomm/shmcomm/internal/collective/levels"
	"github.com/shmcomm/shmcomm/internal/fault"
)

// sharedKinds are what errors.Is finds, on every rank, in one rank's failure.
var sharedKinds = []error{
	fault.ErrInvalid, fault.ErrMismatch, context.Canceled, context.DeadlineExceeded,
	fs.ErrNotExist, fs.ErrPermission, syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG,
}

// Agree is derive.Agree for failures that may come from a file system. The error
// names the rank that failed, and is the same on all, that one included.
func Agree(ctx context.Context, x *collective.Context, failure error) error {
	if failure != nil {
		var kinds strings.Builder // a digit for each of sharedKinds
		for _, kind := range sharedKinds {
			if errors.Is(failure, kind) {
				kinds.WriteByte('1')
			} else {
				kinds.WriteByte('0')
			}
		}
		failure = fmt.Errorf("%srank %d: %v", &kinds, x.Rank(), failure)
	}
	err := derive.Agree(ctx, x, failure)
	if _, agreed := err.(collective.Refusal); !agreed {
		return err
	}
	shared := &sharedError{text: err.Error()[len(sharedKinds):]}
	for i, kind := range sharedKinds {
		if err.Error()[i] == '1' {
			shared.kinds = append(shared.kinds, kind)
		}
	}
	return collective.Refusal{Err: shared}
}

type sharedError struct {
	text  string
	kinds []error
}

func (e *sharedError) Error() string   { return e.text }
func (e *sharedError) Unwrap() []error { return e.kinds }

// AgreeOn is Agree, and also fails if a rank's arguments, in words, are not those of rank 0.
// The error shows the first line that differs.
func AgreeOn(ctx context.Context, x *collective.Context, arguments string, failure error) error {
	first, err := Share(ctx, x, arguments)
	if err != nil {
		return err
	}
	if failure == nil && first != arguments {
		const end = "\nnothing more"
		theirs, mine := strings.Split(first+end, "\n"), strings.Split(arguments+end, "\n")
		for len(theirs) > 1 && len(mine) > 1 && theirs[0] == mine[0] {
			theirs, mine = theirs[1:], mine[1:]
		}
		failure = fault.New(fault.ErrMismatch, "ranks disagree:\n  rank 0 gave %s\n  rank %d gave %s", theirs[0], x.Rank(), mine[0])
	}
	return Agree(ctx, x, failure)
}

// OnFirst runs a step on rank 0 alone, and agrees on its result.
func OnFirst(ctx context.Context, x *collective.Context, step func() error) error {
	if x.Rank() != 0 {
		return Agree(ctx, x, nil)
	}
	return Agree(ctx, x, step())
}

// Share returns rank 0's text on every rank.
func Share(ctx context.Context, x *collective.Context, text string) (string, error) {
	blob, err := levels.BcastBlob(ctx, x, []byte(text), 0)
	return string(blob), err
}
