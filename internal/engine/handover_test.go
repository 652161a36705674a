package engine

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/fault"
)

// Whoever makes progress may turn up work for the mover of which no bell has
// told, as when it reads an offer from a socket. It must hand that over before
// it goes. These tests plant such work on rank 0, and see that it gets done.

const plantedTag = 9

// offerWork has rank 1 offer a message, and rank 0 take note of it.
func offerWork(ranks []testRank) {
	ranks[1].isendBytes(offeredSize, 0, plantedTag)
	ranks[1].lullKeeper()
	_, err := ranks[0].Probe(context.Background(), 1, plantedTag)
	check(ranks[0].t, err)
	ranks[0].awaitKeeper() // which may still be armed for the Probe
}

// plantWork starts a receive of that offer, and tells nobody. Its first piece is
// the allocation, so no frame goes out that would bring an answer.
func (r testRank) plantWork() (untilDone func()) {
	var receive *request
	r.locked(func(e *Engine) {
		allocate := func(_, size int) []byte { return make([]byte, size) }
		receive = r.startReceiveLocked(nil, &Buffer{Type: byteInfo}, allocate, 1, plantedTag)
		receive.started, receive.bulky = true, true
		e.duty.pending++
		e.duty.bulky++
	})
	return func() {
		r.until(func(*Engine) bool { return receive.state == done })
		check(r.t, receive.err)
	}
}

func TestHandOverWakesKeeperForWork(t *testing.T) {
	ranks := startRanks(t, "aa", parking)
	offerWork(ranks)
	untilDone := ranks[0].plantWork()
	ranks[0].locked((*Engine).handOverLocked)
	untilDone()
}

func TestWorkIsHandedToNappingCall(t *testing.T) {
	for name, notice := range map[string]func(*Engine){
		"by a call":     (*Engine).handOverLocked,
		"by the keeper": func(e *Engine) { e.host.Self.Rouse() },
	} {
		t.Run(name, func(t *testing.T) {
			ranks := startRanks(t, "aa", napping)
			offerWork(ranks)
			received := ranks[0].startRecv(1, 0)
			ranks[0].untilAsleep(1)
			untilDone := ranks[0].plantWork()
			ranks[0].locked(notice)
			untilDone()
			check(t, ranks[1].send(eagerSize, 0, 0))
			check(t, <-received)
		})
	}
}

func TestTryProbeHandsOver(t *testing.T) {
	ranks := startRanks(t, "aa", parking)
	offerWork(ranks)
	untilDone := ranks[0].plantWork()
	ranks[1].locked(func(*Engine) { // or it would rouse rank 0 as it starts to send
		_, _, err := ranks[0].TryProbe(1, 0)
		check(t, err)
		ranks[0].untilAsleep(0)
	})
	untilDone()
}

func TestSendThatReadsNewsHandsOver(t *testing.T) {
	ranks := startRanks(t, "aaa", parking)
	offerWork(ranks)
	check(t, ranks[2].Close())
	untilDone := ranks[0].plantWork()
	check(t, ranks[0].send(eagerSize, 1, 0))
	untilDone()
}

// The answer to the send is already in the lane, so it gives up without a wait,
// whose end would hand over too.
func TestGivingUpHandsOver(t *testing.T) {
	ranks := startRanks(t, "aa", parking)
	offerWork(ranks)
	var send *request
	ranks[0].locked(func(e *Engine) { send, _ = e.world.startSendLocked(nil, bufferOf(offeredSize), 1, 0, false) })
	if err := ranks[1].recv(eagerSize, 0, 0); !errors.Is(err, fault.ErrTruncated) {
		t.Fatalf("Recv returned %v", err)
	}
	untilDone := ranks[0].plantWork()
	ranks[0].locked(func(e *Engine) { e.giveUpLocked("Send", send, context.Canceled) })
	untilDone()
}

func TestDiallerHandsOver(t *testing.T) {
	ranks := startRanks(t, "aab", parking)
	offerWork(ranks)
	untilDone := ranks[0].plantWork()
	ranks[0].locked(func(e *Engine) { e.connectLocked(e.world.members[2]) })
	untilDone()
}

func TestPorterHandsOver(t *testing.T) {
	ranks := startRanks(t, "aab", parking)
	check(t, ranks[2].send(eagerSize, 0, 0)) // making the link hands over too
	check(t, ranks[0].recv(eagerSize, 2, 0))
	ranks[0].locked(func(e *Engine) { // no tick is to be due for an acknowledgement, now or later
		e.duty.ticking, e.output.acks = false, nil
	})
	offerWork(ranks)
	ranks[0].lullKeeper()
	untilDone := ranks[0].plantWork()
	ranks[0].locked(func(e *Engine) { e.network.endRest() })
	ranks[1].locked(func(*Engine) { // or it would rouse rank 0 as it starts to send
		check(t, ranks[2].send(eagerSize, 0, 0))
		ranks[0].untilAsleep(0)
	})
	untilDone()
}

func TestWorkIsHandedToABriskTick(t *testing.T) {
	ranks := startRanks(t, "aa", Timing{Stall: never, Tick: time.Millisecond, LazyTick: never})
	offerWork(ranks)
	ranks[0].irecvBytes(eagerSize, 1, 0) // never matched: ticks are lazy so far
	untilDone := ranks[0].plantWork()
	ranks[0].locked((*Engine).handOverLocked)
	untilDone()
}

func TestTickHandsWorkToTheKeeper(t *testing.T) {
	ranks := startRanks(t, "aa", parking)
	offerWork(ranks)
	ranks[0].plantWork()
	ranks[0].locked(func(e *Engine) { e.duty.started = true }) // so that ticks go on
	ranks[0].engine.tick()
	ranks[0].until(func(e *Engine) bool { return e.mover.allocations.empty() })
}

func TestTickThatFindsTheLockHeldComesAgain(t *testing.T) {
	r := startRanks(t, "a", Timing{Stall: never, Tick: time.Millisecond})[0]
	r.locked(func(e *Engine) {
		e.duty.ticking = true
		e.tick()
	})
	r.until(func(e *Engine) bool { return !e.duty.ticking })
}
