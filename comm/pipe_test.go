package comm_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/frame"
)

const (
	pipeBuffers = 8
	// piped is an eager size that is too long for a lane, under the default sizes.
	piped = 20 << 10
)

// rankEngine is for its lock: a rank whose test holds that is as good as stopped.
func rankEngine(r *rank) *engine.Engine { return (*collective.Comm)(r.world).Messages().Engine }

// A rank reads its lanes once more after it has said that it has left, when its
// senders may already have taken their buffers back.
func TestPipeBuffersOutliveARankThatLeavesWithThem(t *testing.T) {
	stopped, sent, noticed, drained := make(chan struct{}), make(chan struct{}), make(chan struct{}), make(chan struct{})
	seen := make(chan struct{})
	goroutines(engine.DefaultSizes)(t, chunks, func(r *rank) {
		r.side = must(r.world.Dup(r.ctx))
		ok(coll.Barrier(r.ctx, r.side))
		switch e := rankEngine(r); r.id {
		case 0:
			<-stopped
			for tag := range pipeBuffers {
				r.send(piped, 1, tag)
			}
			close(sent)
			fails(errOf(comm.Recv[byte](r.ctx, r.c, nil, 1, 0)), comm.ErrPeerGone)
			close(noticed)
			<-drained
			e.Lock()
			free := e.Host.Pipe.NextFree()
			e.Unlock()
			check(free != 0, "every pipe buffer is lost")
			for tag := range 4 * pipeBuffers {
				r.send(piped, 2, tag)
			}
		case 1:
			e.Lock()
			close(stopped)
			<-sent
			e.FallSilentLocked()
			e.Host.Leave(frame.Signature{})
			<-noticed
			e.PassLocked(true)
			e.Unlock()
			close(drained)
			<-seen // Close leaves again, and must not while a rank reads the news
		case 2:
			for tag := range 4 * pipeBuffers {
				r.recv(piped, 0, tag)
			}
			fails(errOf(comm.Recv[byte](r.ctx, r.c, nil, 1, 0)), comm.ErrPeerGone)
			close(seen)
		}
	})
}

// With one buffer left, a message must not wait for it in front of the chunk that has it.
func TestStoppedRankWithMostPipeBuffersHoldsUpNobody(t *testing.T) {
	const large, rounds = 4 << 20, 16
	sizes := engine.DefaultSizes
	sizes.LaneBytes = large // so that a chunk takes long to copy
	stopped, received, finished := make(chan struct{}), make(chan struct{}, 1), make(chan struct{})
	goroutines(sizes)(t, chunks, func(r *rank) {
		r.side = must(r.world.Dup(r.ctx))
		ok(coll.Barrier(r.ctx, r.side))
		switch r.id {
		case 0:
			defer close(finished)
			<-stopped
			for tag := range pipeBuffers - 1 {
				r.send(piped, 2, tag)
			}
			streaming, stop := context.WithCancel(r.ctx)
			stream := background(func() error {
				defer stop()
				for tag := range rounds {
					r.send(large, 1, tag)
				}
				return nil
			})
			for src := r.message(piped, 0); streaming.Err() == nil; {
				ok(comm.Send(r.ctx, r.side, src, 1, 0))
				<-received
			}
			ok(stream())
			r.signal(1)
		case 1:
			stream := background(func() error {
				for tag := range rounds {
					r.recv(large, 0, tag)
				}
				return nil
			})
			for dst := r.buffer(piped); must(comm.Recv(r.ctx, r.side, dst, 0, 0)).Count > 0; {
				verify(dst, 0)
				received <- struct{}{}
			}
			ok(stream())
		case 2:
			e := rankEngine(r)
			e.Lock()
			close(stopped)
			<-finished
			e.Unlock()
			for tag := range pipeBuffers - 1 {
				r.recv(piped, 0, tag)
			}
		}
	})
}

// Every rank sends to every rank, itself included, so that they compete for its pipe. A message
// arrives in its place exactly if its send succeeds, whether or not that was cancelled.
func TestMessagesThatCompeteForThePipeKeepOrder(t *testing.T) {
	sizes := tinySizes
	sizes.EagerLocal = 2048 // more than a lane takes
	lengths := []int{0, small, 300, 1100, 2048, 2049, 9000}
	const count = 120
	for _, w := range ways {
		t.Run(w.name, func(t *testing.T) {
			over(t, []transport{singleCopy, chunks, sharedLanes}, goroutines(sizes, w.apply), func(r *rank) {
				sendTo := func(peer int) error {
					random := rand.New(rand.NewPCG(uint64(r.id), uint64(peer)))
					var requests [count]comm.Request
					for tag := range requests {
						start := comm.Isend[byte]
						if random.IntN(3) == 0 {
							start = comm.Issend[byte]
						}
						if requests[tag] = start(r.c, r.message(lengths[tag%len(lengths)], tag), peer, tag); random.IntN(4) == 0 {
							requests[random.IntN(tag+1)].Cancel()
						}
					}
					var went [count]bool
					for tag, request := range requests {
						_, err := request.Wait(r.ctx)
						went[tag] = err == nil
						check(err == nil || errors.Is(err, context.Canceled), "a send failed: %v", err)
					}
					r.send(0, peer, count)
					return comm.Send(r.ctx, r.side, went[:], peer, 0)
				}
				receiveFrom := func(peer int) error {
					var came, went [count]bool
					for dst, last := r.buffer(9000), -1; ; {
						status := must(comm.Recv(r.ctx, r.c, dst, peer, comm.AnyTag))
						if status.Tag == count {
							break
						}
						check(status.Tag > last, "message %d came after %d", status.Tag, last)
						last, came[status.Tag] = status.Tag, true
						equal(status.Count, lengths[last%len(lengths)])
						verify(dst[:status.Count], last)
					}
					must(comm.Recv(r.ctx, r.side, went[:], peer, 0))
					equal(came, went)
					return nil
				}
				var waits []func() error
				for peer := range r.c.Size() {
					waits = append(waits, background(func() error { return sendTo(peer) }), background(func() error { return receiveFrom(peer) }))
				}
				for _, wait := range waits {
					ok(wait())
				}
			})
		})
	}
}
