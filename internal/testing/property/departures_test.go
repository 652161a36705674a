package property

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
)

// Senders start messages of all sizes, cancel some, and go with others unfinished. On each tag,
// what rank 0 gets before its first error must be the start of what was sent and not cancelled.
func TestReceiversGetAPrefixWhenSendersGo(t *testing.T) {
	eachSeed(t, func(t *testing.T, job conformance.Job, random *rand.Rand) {
		for range 4 {
			run := &departures{seed: random.Uint64(), senders: slices.Compact([]int{1, len(job.Layout) - 1}), sent: map[stream][]*attempt{}, got: map[stream][]int{}}
			run.ready.Add(len(job.Layout))
			run.sending.Add(len(run.senders))
			job.Test(t, run.play)
			if err := run.check(); err != nil {
				t.Errorf("on %s: %v", job.Layout, err)
			}
		}
	})
}

type departures struct {
	seed    uint64
	senders []int
	ready   sync.WaitGroup
	sending sync.WaitGroup

	mu   sync.Mutex
	sent map[stream][]*attempt
	got  map[stream][]int // indexes into sent
}

type stream struct{ source, tag int }

type attempt struct {
	size int
	// A send that was asked to cancel may or may not arrive, unless its result is known.
	optional, cancelled bool
}

func (run *departures) play(ctx context.Context, world *comm.Comm) error {
	random := rand.New(rand.NewPCG(run.seed, uint64(world.Rank())))
	c, err := world.Dup(ctx)
	if err != nil {
		return err
	}
	// A death would fail a Dup that is still running elsewhere.
	run.ready.Done()
	run.ready.Wait()
	if world.Rank() == 0 {
		return run.receive(ctx, c, random)
	}
	if !slices.Contains(run.senders, world.Rank()) {
		return nil
	}
	defer run.sending.Done()
	if err := run.send(ctx, c, random); err != nil {
		return err
	}
	switch random.IntN(3) {
	case 0:
		return c.Close()
	case 1:
		(*collective.Comm)(world).Group().Kill()
		return nil
	}
	return world.Close()
}

func (run *departures) send(ctx context.Context, c *comm.Comm, random *rand.Rand) error {
	for range 1 + random.IntN(30) {
		key := stream{c.Rank(), random.IntN(sharedTags)}
		a := &attempt{size: pick(random, idSize, idSize+random.IntN(600), longest-random.IntN(longest/2))}
		message := make([]byte, a.size)
		run.mu.Lock()
		binary.LittleEndian.PutUint32(message, uint32(len(run.sent[key])))
		run.sent[key] = append(run.sent[key], a)
		run.mu.Unlock()

		request := pick(random, comm.Isend[byte], comm.Isend[byte], comm.Issend[byte])(c, message, 0, key.tag)
		if a.optional = random.IntN(5) == 0; a.optional {
			request.Cancel()
		}
		if random.IntN(3) > 0 {
			continue
		}
		limited, release := soon(ctx, random)
		_, err := request.Wait(limited)
		release()
		switch {
		case err == nil:
			a.optional = false
		case errors.Is(err, context.Canceled):
			a.cancelled = true
		case !cancelled(err) && !errors.Is(err, comm.ErrPeerGone):
			return err
		}
	}
	return nil
}

// receive takes each tag on its own goroutine, by source or by wildcard, up to the first error.
func (run *departures) receive(ctx context.Context, c *comm.Comm, random *rand.Rand) error {
	if random.IntN(2) == 0 {
		run.sending.Wait()
	}
	var receivers sync.WaitGroup
	var failure error
	for tag := range sharedTags {
		for _, source := range pick(random, run.senders, []int{comm.AnySource}) {
			receivers.Go(func() {
				for buf := make([]byte, longest); ; {
					status, err := comm.Recv(ctx, c, buf, source, tag)
					run.mu.Lock()
					key, index := stream{status.Source, tag}, int(binary.LittleEndian.Uint32(buf))
					switch {
					case err == nil && (index >= len(run.sent[key]) || status.Count != run.sent[key][index].size):
						failure = fmt.Errorf("%+v is no message that was sent", status)
					case err == nil:
						run.got[key] = append(run.got[key], index)
					case !errors.Is(err, comm.ErrPeerGone):
						failure = err
					}
					run.mu.Unlock()
					if err != nil {
						return
					}
				}
			})
		}
	}
	receivers.Wait()
	run.sending.Wait()
	return failure
}

func (run *departures) check() error {
	for key, got := range run.got {
		next := 0
		for _, index := range got {
			sent := run.sent[key]
			if index < next || sent[index].cancelled || slices.ContainsFunc(sent[next:index], func(a *attempt) bool { return !a.optional }) {
				return fmt.Errorf("of %+v rank 0 got the messages %v", key, got)
			}
			next = index + 1
		}
	}
	return nil
}
