package property

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

const (
	sendersPerRank = 3
	sendsEach      = 40
	longest        = 14 << 10 // several chunks and pieces
)

// Several goroutines of each rank send and receive at once, and cancel at any moment.
func TestMessagesArriveOnceAndInOrder(t *testing.T) {
	eachSeed(t, func(t *testing.T, job conformance.Job, random *rand.Rand) {
		last := len(job.Layout) - 1
		run := &traffic{seed: random.Uint64(), ranks: slices.Compact([]int{0, 1, last}), impatient: random.IntN(2) == 0}
		if run.impatient {
			patience := time.Duration(1 << (10 + random.IntN(8)))
			job = with(job, func(config *collective.Config) { config.Timing.Patience = patience })
		}
		if random.IntN(3) == 0 {
			job = withShortages(job, random)
		}
		run.senders = sendersPerRank * len(run.ranks)
		run.ended, run.over = context.WithCancel(context.Background())
		job.Test(t, run.play)
		if err := run.check(); err != nil && !t.Failed() {
			t.Errorf("on %s: %v", job.Layout, err)
		}
	})
}

type traffic struct {
	ledger
	seed  uint64
	ranks []int // that take part
	// impatient ranks take a peer for stopped within microseconds. A blocking
	// receive that they cancelled would then break the communicator, so they cancel none.
	impatient bool
	ended     context.Context
}

// A player is one goroutine of a rank.
type player struct {
	*traffic
	ctx    context.Context
	c      *comm.Comm
	random *rand.Rand
}

func (run *traffic) play(ctx context.Context, world *comm.Comm) error {
	if !slices.Contains(run.ranks, world.Rank()) {
		return worldWorks(ctx, world)
	}
	parts := append(slices.Repeat([]func(*player) error{(*player).send}, sendersPerRank), (*player).receiveInWindows)
	if run.seed%2 == 0 {
		parts = append(parts, (*player).receiveOneByOne)
	}
	errs := make([]error, len(parts))
	var players sync.WaitGroup
	for i, part := range parts {
		players.Go(func() {
			errs[i] = part(&player{run, ctx, world, rand.New(rand.NewPCG(run.seed, uint64(world.Rank()<<8+i)))})
			if errs[i] != nil {
				world.Abort(errs[i])
			}
		})
	}
	players.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if err := worldWorks(ctx, world); err != nil {
		return err
	}
	return run.nothingIsLeft(ctx, world)
}

// nothingIsLeft requires that the next message from each rank is a fresh one.
func (run *traffic) nothingIsLeft(ctx context.Context, world *comm.Comm) error {
	const lastTag = 1 << 30
	var sends []comm.Request
	for _, rank := range run.ranks {
		sends = append(sends, comm.Isend[byte](world, nil, rank, lastTag))
	}
	for _, rank := range run.ranks {
		if status, err := comm.Recv[byte](ctx, world, nil, rank, comm.AnyTag); err != nil || status.Tag != lastTag {
			return fmt.Errorf("at the end there was still %+v: %v", status, err)
		}
	}
	return comm.WaitAll(ctx, sends...)
}

func (p *player) buffer() []byte {
	// A receiver may go on reading a buffer that its sender has abandoned. It
	// discards what it read, but the race detector cannot know that.
	if p.random.IntN(2) == 0 && !(jobtest.Race && p.impatient) {
		if buf, err := comm.Alloc[byte](p.c, longest); err == nil {
			return buf
		}
	}
	return make([]byte, longest)
}

func cancelled(err error) bool {
	return (errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)) && !errors.Is(err, comm.ErrAborted)
}

func (p *player) send() error {
	defer p.update(func() { p.senders-- })
	buf := p.buffer()
	for range sendsEach {
		size := pick(p.random, 0, idSize, idSize+p.random.IntN(600), idSize+p.random.IntN(4000), longest-p.random.IntN(longest/2))
		s := p.begin(p.c.Rank(), pick(p.random, p.ranks...), p.random.IntN(sharedTags), buf[:size])
		ctx, release := p.ctx, func() {}
		if p.random.IntN(2) == 0 {
			ctx, release = soon(ctx, p.random)
		}
		var err error
		if p.random.IntN(3) > 0 {
			err = comm.Send(ctx, p.c, buf[:size], s.to, s.tag)
			s.until = p.now()
		} else {
			request := comm.Isend(p.c, buf[:size], s.to, s.tag)
			s.until = p.now()
			if _, err = request.Wait(ctx); cancelled(err) {
				request.Cancel()
				_, err = request.Wait(p.ctx)
			}
		}
		release()
		if p.ctx.Err() != nil || err != nil && !cancelled(err) {
			return errors.Join(err, p.ctx.Err())
		}
		if err == nil {
			p.succeed(s)
		}
	}
	return nil
}

// untilTheEnd is the player's context, ended early once every message is in.
func (p *player) untilTheEnd() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(p.ctx)
	context.AfterFunc(p.ended, cancel)
	return ctx, cancel
}

func (p *player) drawReceive() *receive {
	source := pick(p.random, append(slices.Clip(p.ranks), comm.AnySource)...)
	return &receive{rank: p.c.Rank(), source: source, tag: pick(p.random, comm.AnyTag, p.random.IntN(sharedTags))}
}

// conclude records a receive's result, and clears its buffer for the next.
func (p *player) conclude(r *receive, buf []byte, status comm.Status, err error) error {
	switch {
	case err == nil:
		err = p.deliver(r, status, buf)
	case cancelled(err) || p.impatient && r.source == comm.AnySource && strings.Contains(err.Error(), "took back the message"):
		err = nil
		if slices.Max(buf) != 0 {
			err = errors.New("a receive that got nothing changed its buffer")
		}
	}
	clear(buf)
	return err
}

// receiveInWindows starts several receives, waits for one, and cancels the rest.
func (p *player) receiveInWindows() error {
	ctx, cancel := p.untilTheEnd()
	defer cancel()
	var buffers [][]byte
	for range 3 + len(p.ranks) {
		buffers = append(buffers, p.buffer())
	}
	for ctx.Err() == nil {
		var receives []*receive
		for range p.random.IntN(4) {
			receives = append(receives, p.drawReceive())
		}
		for _, source := range p.ranks { // so that any message ends the wait
			receives = append(receives, &receive{rank: p.c.Rank(), source: source, tag: comm.AnyTag})
		}
		requests := make([]comm.Request, len(receives))
		for i, r := range receives {
			r.from = p.now()
			requests[i] = comm.Irecv(p.c, buffers[i], r.source, r.tag)
			r.until = p.now()
		}
		first, firstStatus, firstErr := comm.WaitAny(ctx, requests...)
		for _, request := range slices.Backward(requests) {
			request.Cancel()
		}
		for i, r := range receives {
			status, err := firstStatus, firstErr
			if i != first {
				status, err = requests[i].Wait(p.ctx)
			}
			if err := p.conclude(r, buffers[i], status, err); err != nil {
				return err
			}
		}
	}
	return p.ctx.Err()
}

// receiveOneByOne probes, and makes blocking receives that it mostly cancels.
func (p *player) receiveOneByOne() error {
	ctx, cancel := p.untilTheEnd()
	defer cancel()
	buf := p.buffer()
	for ctx.Err() == nil {
		if _, err := comm.Probe(ctx, p.c, comm.AnySource, comm.AnyTag); err != nil && !cancelled(err) {
			return err
		}
		r, limited, release := p.drawReceive(), ctx, func() {}
		if !p.impatient {
			limited, release = soon(ctx, p.random)
		}
		r.from = p.now()
		status, err := comm.Recv(limited, p.c, buf, r.source, r.tag)
		r.until = p.now()
		release()
		if err := p.conclude(r, buf, status, err); err != nil {
			return err
		}
	}
	return p.ctx.Err()
}
