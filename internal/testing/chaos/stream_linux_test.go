package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/shmcomm/shmcomm/comm"
)

// Each rank sends a stream of messages to the next, and an empty one to end it.
// A tag counts the sends that have succeeded. So a cancelled send that arrives
// shows as a repeat, and a successful one that does not as a gap.

// streamed returns the length and the first word of a message.
func (w *worker) streamed(source, tag int) (int, uint64) {
	random := rand.New(rand.NewPCG(w.Seed, uint64(source+1)<<32+uint64(tag)))
	return drawSize(random, w.Words), random.Uint64()
}

// stalled reports whether a cancelled receive gave up on a message that had
// stopped half way, which breaks its communicator.
func stalled(err error) bool { return strings.Contains(err.Error(), "cancelled in the middle") }

func cancelled(err error) bool {
	return isAny(err, context.Canceled, context.DeadlineExceeded) && !errors.Is(err, comm.ErrAborted)
}

func (w *worker) sendStream() error {
	to, tag := (w.c.Rank()+1)%w.c.Size(), 0
	for !w.over() {
		words, first := w.streamed(w.c.Rank(), tag)
		src := fill(w.borrow(words), first)
		err := w.impatiently(2, func(ctx context.Context) error {
			if w.random.IntN(2) == 0 {
				return pick(w.random, comm.Send[uint64], comm.Send, comm.Ssend)(ctx, w.c, src, to, tag)
			}
			_, err := settle(ctx, pick(w.random, comm.Isend[uint64], comm.Isend, comm.Issend)(w.c, src, to, tag))
			return err
		})
		retire(src)
		if err == nil {
			tag++
		} else if !cancelled(err) {
			return err
		}
	}
	return comm.Send[uint64](context.Background(), w.c, nil, to, tag)
}

func (w *worker) receiveStream() error {
	source := (w.c.Rank() + w.c.Size() - 1) % w.c.Size()
	for tag := 0; ; {
		words, first := w.streamed(source, tag)
		dst, from := w.borrow(words), pick(w.random, source, comm.AnySource)
		var status comm.Status
		err := w.impatiently(2, func(ctx context.Context) (err error) {
			if w.random.IntN(2) == 0 {
				status, err = comm.Recv(ctx, w.c, dst, from, comm.AnyTag)
			} else {
				status, err = settle(ctx, comm.Irecv(w.c, dst, from, comm.AnyTag))
			}
			return err
		})
		if err == nil {
			whole := status.Count == words || status.Count == 0
			expect(status.Source == source && status.Tag == tag && whole, "got %+v; want %d words from rank %d with tag %d", status, words, source, tag)
			verify("a message", dst[:status.Count], first, 1)
			tag++
		}
		retire(dst)
		if err == nil && status.Count == 0 || err != nil && !cancelled(err) {
			fmt.Printf("rank %d received %d messages\n", w.c.Rank(), tag)
			return err
		}
	}
}
