package chaos

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
)

// collectives splits off communicators and makes a few calls on each. Some are
// cancelled, which may break that communicator but never its parent.
func (w *worker) collectives() error {
	ctx := context.Background()
	for turn := uint64(0); ; turn++ {
		shared := rand.New(rand.NewPCG(w.Seed, ^turn)) // all ranks draw the same
		colors, direction, odds := pick(shared, 1, 1, 2), pick(shared, 1, -1), pick(shared, 4, math.MaxInt)
		c, err := w.c.Split(ctx, w.c.Rank()%colors, direction*w.c.Rank())
		for calls := 0; calls < 6 && err == nil; calls++ {
			s := step{c: c, root: shared.IntN(c.Size()), words: drawSize(shared, w.Words/c.Size()), first: shared.Uint64()}
			call := pick(shared, (*step).barrier, (*step).bcast, (*step).allreduce, (*step).allreduce, (*step).reduce,
				(*step).allgather, (*step).alltoall, (*step).values, (*step).requests,
				(*step).iallreduce, (*step).overlapped, (*step).reduceScatterv, (*step).exchange, (*step).share, (*step).window,
				(*step).ireduce, (*step).ireduceScatter, (*step).iallgather, (*step).ialltoall, (*step).buckets)
			s.dst, s.src = w.borrow(s.words*c.Size()), w.borrow(s.words*c.Size())
			err = w.impatiently(odds, func(ctx context.Context) error { return call(&s, ctx) })
			retire(s.dst, s.src)
		}
		c.Close()
		mayBreak := c != nil && odds < math.MaxInt
		if err != nil && !(mayBreak && (cancelled(err) || isAny(err, comm.ErrAborted, comm.ErrPeerGone)) && !errors.Is(err, comm.ErrMismatch)) {
			return err
		}
		w.ready()
		if over, err := coll.AllreduceValue(ctx, w.c, w.over(), coll.LOr); over || err != nil {
			fmt.Printf("rank %d used %d communicators\n", w.c.Rank(), turn+1)
			return err
		}
	}
}

// A step is one call. Each buffer has a block of words for each rank.
type step struct {
	c           *comm.Comm
	root, words int
	first       uint64
	dst, src    []uint64
}

func (s *step) block(buf []uint64, rank int) []uint64 { return buf[rank*s.words:][:s.words] }

// origin is the first word of a rank's src.
func (s *step) origin(rank int) uint64 { return s.first + uint64(rank)<<32 }

func (s *step) input() []uint64 { return fill(s.src, s.origin(s.c.Rank())) }

// returned poisons src at once, and reports whether there is a result to check.
func (s *step) returned(err error) bool {
	retire(s.src)
	return err == nil
}

func (s *step) barrier(ctx context.Context) error { return coll.Barrier(ctx, s.c) }

func (s *step) bcast(ctx context.Context) error {
	if s.c.Rank() == s.root {
		return coll.Bcast(ctx, s.c, s.input(), s.root)
	}
	err := coll.Bcast(ctx, s.c, s.dst, s.root)
	if s.returned(err) {
		verify("a broadcast", s.dst, s.origin(s.root), 1)
	}
	return err
}

func (s *step) allreduce(ctx context.Context) error {
	err := coll.Allreduce(ctx, s.c, s.dst, s.input(), coll.Sum)
	if s.returned(err) {
		s.verifySum()
	}
	return err
}

func (s *step) reduce(ctx context.Context) error {
	err := coll.Reduce(ctx, s.c, s.dst, s.input(), coll.Sum, s.root)
	if s.returned(err) && s.c.Rank() == s.root {
		s.verifySum()
	}
	return err
}

func (s *step) verifySum() {
	var first uint64
	for rank := range s.c.Size() {
		first += s.origin(rank)
	}
	verify("a sum", s.dst, first, uint64(s.c.Size()))
}

func (s *step) allgather(ctx context.Context) error {
	return s.verifyBlocks("an allgather", 0, coll.Allgather(ctx, s.c, s.dst, s.block(s.input(), 0)))
}

func (s *step) alltoall(ctx context.Context) error {
	return s.verifyBlocks("an alltoall", s.c.Rank(), coll.Alltoall(ctx, s.c, s.dst, s.input()))
}

// requests is an alltoall made of messages.
func (s *step) requests(ctx context.Context) error {
	src := s.input()
	var requests []comm.Request
	for rank := range s.c.Size() {
		requests = append(requests, comm.Irecv(s.c, s.block(s.dst, rank), rank, 0), comm.Isend(s.c, s.block(src, rank), rank, 0))
	}
	var err error
	for i := 0; i >= 0 && err == nil; {
		i, _, err = comm.WaitAny(ctx, requests...)
	}
	for _, request := range requests {
		request.Cancel()
	}
	_ = comm.WaitAll(context.Background(), requests...) // any that were left follow from err
	return s.verifyBlocks("an exchange", s.c.Rank(), err)
}

// verifyBlocks checks that dst holds the given block of each rank's src, unless the call failed.
func (s *step) verifyBlocks(what string, block int, err error) error {
	if s.returned(err) {
		for rank := range s.c.Size() {
			verify(what, s.block(s.dst, rank), s.origin(rank)+uint64(block*s.words), 1)
		}
	}
	return err
}

func (s *step) values(ctx context.Context) error {
	text := func(rank int) string { return strconv.FormatUint(s.origin(rank), 10) }
	texts, err := coll.AllgatherValue(ctx, s.c, text(s.c.Rank()))
	for rank := 0; err == nil && rank < s.c.Size(); rank++ {
		expect(texts[rank] == text(rank), "rank %d's value is %q; want %q", rank, texts[rank], text(rank))
	}
	return err
}
