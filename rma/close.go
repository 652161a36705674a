package rma

import (
	"cmp"
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/levels"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/member"
)

// Close ends this rank's use of the window. Every rank must call it, in the same order
// as its other collectives, but none waits for the others, so it may be deferred.
// Requests that are still pending fail with [comm.ErrClosed], and a Sync that this rank
// has not made fails with [comm.ErrPeerGone].
// The error of Close is any failure of the window that is already known, such as a death.
//
// The others can use this rank's part until all have closed the window, or until ctx's
// deadline if it has one. Closing the world waits for that, unless the job is aborted.
//
// A slice of a part that is kept is safe to touch, but holds nothing useful, and must not be
// written while others may use that part. Closing a nil or closed window does nothing.
func (w *Window[T]) Close(ctx context.Context) error { return (*window)(w).close(ctx) }

func (w *window) close(ctx context.Context) error {
	if w == nil || w.closed.Swap(true) {
		return nil
	}
	if w.group == nil {
		return typed.Wrap(nil, closeKind, errUnmade)
	}
	err := w.linger()
	_ = w.syncs.Close() // only the world's can fail
	if !w.spansHosts {
		w.unmap() // neighbors have their own mappings
	}
	deadline, limited := ctx.Deadline()
	go func() {
		defer w.release()
		ctx := context.Background() // the caller's may be cancelled as soon as it has returned
		if limited {
			var cancel context.CancelFunc
			ctx, cancel = context.WithDeadline(ctx, deadline)
			defer cancel()
		}
		// A failure breaks the communicator, and so reaches the ranks that still use it.
		_ = (*collective.Comm)(w.accesses).Run(ctx, &collective.Call{Kind: closeKind}, func(x *collective.Context) error { return levels.Barrier(ctx, x) })
	}()
	return typed.Wrap(w.accesses, closeKind, err)
}

// linger fails this rank's present and future accesses, and goes on serving the others'.
// It returns what is already known to be wrong with the window.
func (w *window) linger() error {
	g := member.Of(w.group)
	g.Engine.Lock()
	defer g.Engine.Unlock()
	if g.Err == nil {
		g.LingerLocked()
		g.FailRawLocked(g.ClosedError())
	}
	return cmp.Or(g.Err, g.DeathLocked())
}

func (w *window) unmap() {
	w.mapping.Lock()
	defer w.mapping.Unlock()
	if w.region != nil {
		w.region.Close()
		w.region = nil
	}
}

// release frees this rank's share, once nobody accesses it. The memory
// goes first, since whoever waits for that sees only the communicator close.
func (w *window) release() {
	w.unmap()
	_, _ = w.syncs.Close(), w.accesses.Close()
}
