package engine

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/reduce/atomics"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// An origin checks its own bounds, so only a broken one sends these.
func TestTargetChecksWhatComesOverTheWire(t *testing.T) {
	const size = 64
	for name, a := range map[string]Access{
		"put past the end":      {Op: Put, Offset: size - 7, Data: bytes.Repeat([]byte{1}, 8)},
		"long put":              {Op: Put, Data: bytes.Repeat([]byte{1}, remoteOffer)},
		"get past the end":      {Op: Get, Offset: 1, Data: make([]byte, size)},
		"negative offset":       {Op: Put, Offset: -8, Data: bytes.Repeat([]byte{1}, 8)},
		"offset that overflows": {Op: Get, Offset: math.MaxInt, Data: make([]byte, 8)},
		"add at the end":        {Op: Add, Offset: size, Operands: [2]uint64{1}},
		"unaligned swap":        {Op: CompareAndSwap, Offset: 4, Operands: [2]uint64{0, 1}},
		"part of an element":    {Op: Accumulate, Data: bytes.Repeat([]byte{1}, 12)},
		"no such operation":     {Op: accessOps},
	} {
		t.Run(name, func(t *testing.T) {
			ranks, around := startRanks(t, "ab", impatient), sys.Aligned(3*size)
			ranks[1].Expose(around[size:][:size:size], atomics.Int64)
			a.Member = 1
			if _, err := ranks[0].Access(context.Background(), "access", &a); !errors.Is(err, fault.ErrPeerGone) {
				t.Errorf("the origin got %v", err)
			}
			if err := ranks[1].recv(eagerSize, 0, 0); err == nil || !strings.Contains(err.Error(), "was cut off") {
				t.Errorf("the target got %v", err)
			}
			if slices.Max(around) != 0 {
				t.Errorf("the memory has changed: %v", around)
			}
		})
	}
}

func TestAccessToAGroupThatExposesNothingIsRefused(t *testing.T) {
	ranks := startRanks(t, "ab", impatient)
	if _, err := ranks[0].Access(context.Background(), "access", &Access{Op: Get, Member: 1}); !errors.Is(err, fault.ErrPeerGone) {
		t.Errorf("the origin got %v", err)
	}
}

func TestAccessToAMemberThatHasClosedFails(t *testing.T) {
	for _, size := range []int{eagerSize, 20 * remoteOffer} {
		for _, op := range []AccessOp{Get, Put} {
			ranks := startRanks(t, "ab", impatient)
			window := derive(ranks)
			window[1].Expose(make([]byte, size), atomics.None)
			check(t, window[1].Close())
			_, err := window[0].Access(context.Background(), "access", &Access{Op: op, Member: 1, Data: make([]byte, size)})
			if !errors.Is(err, fault.ErrPeerGone) || !strings.Contains(err.Error(), "rank 1 has closed") {
				t.Errorf("operation %d of %d bytes gave %v", op, size, err)
			}
			connect(ranks[0], ranks[1])
		}
	}
}

// The target's answers do not get through until the origin has given up.
func TestAnAccessThatIsGivenUpLetsGoOfItsBuffer(t *testing.T) {
	for _, size := range []int{eagerSize, remoteOffer} {
		ranks, memory := startRanks(t, "ab", impatient), bytes.Repeat([]byte{7}, size)
		ranks[1].Expose(memory, atomics.None)
		connect(ranks[0], ranks[1])
		unmute := ranks[1].mute(0)
		ranks[1].locked(func(e *Engine) { e.mover.busy = true })
		ctx, cancel := context.WithCancel(context.Background())
		abandoned := make([]byte, size)
		result := start(func() error {
			_, err := ranks[0].Access(ctx, "access", &Access{Op: Get, Member: 1, Data: abandoned})
			return err
		})
		ranks[1].until(func(e *Engine) bool { p := e.world.members[0]; return !p.queue.empty() || len(p.sends) > 0 })
		cancel()
		if err := <-result; err != context.Canceled {
			t.Errorf("the access gave %v", err)
		}
		ranks[1].until(func(e *Engine) bool { return len(e.world.members[0].sends) == 0 })
		ranks[1].locked(func(e *Engine) { e.mover.busy = false })
		unmute()
		got := make([]byte, size)
		_, err := ranks[0].Access(context.Background(), "access", &Access{Op: Get, Member: 1, Data: got})
		if err != nil || !bytes.Equal(got, memory) || slices.Max(abandoned) != 0 {
			t.Errorf("of %d bytes: the next gave %v, and the abandoned buffer holds up to %d", size, err, slices.Max(abandoned))
		}
	}
}

func TestAnswersThatAreOwedFailWhenTheirMemoryGoes(t *testing.T) {
	for _, size := range []int{100, remoteOffer} {
		for _, broken := range []bool{false, true} {
			ranks, memory := startRanks(t, "ab", impatient), bytes.Repeat([]byte{7}, size)
			window := derive(ranks)
			window[1].Expose(memory, atomics.None)
			connect(ranks[0], ranks[1])
			unmute := ranks[1].mute(0)
			ranks[1].locked(func(e *Engine) { e.mover.busy = true })
			get := window[0].StartAccess(ByIrecv, &Access{Op: Get, Member: 1, Data: make([]byte, size)})
			ranks[1].until(func(e *Engine) bool { p := e.world.members[0]; return !p.queue.empty() || len(p.sends) > 0 })
			want := "rank 1 has closed"
			if broken {
				want = "on purpose"
				ranks[1].locked(func(*Engine) { window[1].breakOffLocked(errors.New(want)) })
			}
			check(t, window[1].Close())
			clear(memory)
			ranks[1].locked(func(e *Engine) { e.mover.busy = false })
			unmute()
			if _, _, err := get.Wait(context.Background(), "Wait"); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("a get of %d bytes gave %v, want %q", size, err, want)
			}
		}
	}
}
