package derive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/fault"
)

// sharedKinds are what errors.Is finds, on every rank, in one rank's failure.
var sharedKinds = []error{
	fault.ErrInvalid, fault.ErrMismatch, fault.ErrNoItem, context.Canceled, context.DeadlineExceeded,
	fs.ErrNotExist, fs.ErrPermission, syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG,
}

// AgreeNaming is Agree for failures that may come from a file system. The error
// names the rank that failed, and is the same on all, that one included.
func AgreeNaming(ctx context.Context, x *collective.Context, failure error) error {
	if failure != nil {
		var kinds strings.Builder // a digit for each of sharedKinds
		for _, kind := range sharedKinds {
			if errors.Is(failure, kind) {
				kinds.WriteByte('1')
			} else {
				kinds.WriteByte('0')
			}
		}
		failure = fmt.Errorf("%s%v", &kinds, failure)
	}
	owner, err := agree(ctx, x, failure)
	if _, agreed := err.(collective.Refusal); !agreed {
		return err
	}
	cause := err.Error()[len(sharedKinds):]
	shared := &sharedError{text: fmt.Sprintf("rank %d: %s", owner, cause)}
	for i, kind := range sharedKinds {
		if err.Error()[i] == '1' {
			shared.kinds = append(shared.kinds, kind)
		}
	}
	x.Comm().Group().NoteAgreed(shared, owner, cause)
	return collective.Refusal{Err: shared}
}

type sharedError struct {
	text  string
	kinds []error
}

func (e *sharedError) Error() string   { return e.text }
func (e *sharedError) Unwrap() []error { return e.kinds }
