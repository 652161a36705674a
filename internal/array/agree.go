package array

import (
	"context"
	"strings"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/derive"
	"github.com/shmcomm/shmcomm/internal/collective/levels"
	"github.com/shmcomm/shmcomm/internal/fault"
)

// AgreeOn is derive.AgreeNaming, and also fails if a rank's arguments, in words, are not those of rank 0.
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
	return derive.AgreeNaming(ctx, x, failure)
}

// OnFirst runs a step on rank 0 alone, and agrees on its result.
func OnFirst(ctx context.Context, x *collective.Context, step func() error) error {
	if x.Rank() != 0 {
		return derive.AgreeNaming(ctx, x, nil)
	}
	return derive.AgreeNaming(ctx, x, step())
}

// Share returns rank 0's text on every rank.
func Share(ctx context.Context, x *collective.Context, text string) (string, error) {
	blob, err := levels.BcastBlob(ctx, x, []byte(text), 0)
	return string(blob), err
}
