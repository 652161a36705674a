package engine

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/fault"
)

// These tests are of ranks that stop answering, for a while or for good.

// impatient ranks soon take a peer for stopped.
var impatient = Timing{Tick: DefaultTiming.Tick, Patience: time.Millisecond}

const remoteOffer = 200 << 10

// mute holds back r's frames to a peer, as a lost packet would.
func (r testRank) mute(to int) (unmute func()) {
	r.locked(func(*Engine) { r.members[to].writing = true })
	return func() {
		r.locked(func(e *Engine) {
			r.members[to].writing = false
			e.progressLocked(nil)
		})
	}
}

// connect makes a link between two ranks.
func connect(from, to testRank) {
	check(from.t, from.send(eagerSize, to.rank, 0))
	check(from.t, to.recv(eagerSize, from.rank, 0))
}

// kill ends ranks as the death of their host would: at once, and without a word.
func kill(ranks []testRank) {
	for _, r := range ranks {
		r.engine.mu.Lock()
		defer r.engine.mu.Unlock()
	}
	for _, r := range ranks {
		e := r.engine
		e.closing.once.Do(func() {})
		e.closing.begun, e.closing.announced, e.closing.left = true, true, true
		e.host.Bells().Keeper.Wake()
		e.stopNetworkLocked()
	}
}

func TestEveryRankOfAHostThatDiesIsKnownDead(t *testing.T) {
	ranks := startRanks(t, "aaaabbbbcccc", impatient)
	for _, r := range ranks {
		r.locked((*Engine).keepInTouchLocked)
	}
	for _, r := range ranks[4:8] {
		ranks[r.rank+4].until(func(e *Engine) bool { return e.world.members[r.rank].remote.state == up })
	}
	kill(ranks[4:8])
	for _, r := range ranks[4:8] {
		ranks[1].until(func(e *Engine) bool { return e.world.members[r.rank].fate == dead })
	}
}

// offerAndCancel has rank 1 give up a send to rank 0, whose answers do not get
// through. Meanwhile runs once the offer has gone.
func offerAndCancel(ranks []testRank, meanwhile func()) (unmute func(), err error) {
	connect(ranks[1], ranks[0])
	unmute = ranks[0].mute(1)
	ctx, cancel := context.WithCancel(context.Background())
	sent := start(func() error { return ranks[1].Send(ctx, "Send", bufferOf(remoteOffer), 0, 1) })
	ranks[0].until(func(e *Engine) bool { p := e.world.members[1]; return len(p.receives)+len(p.offers) > 0 })
	meanwhile()
	cancel()
	return unmute, <-sent
}

func TestWildcardOutlivesAWithdrawnOfferUnlessItWasPassed(t *testing.T) {
	for tag, want := range map[int]error{1: fault.ErrAborted, 2: nil} {
		ranks := startRanks(t, "abc", impatient)
		wildcard := ranks[0].irecvBytes(remoteOffer, AnySource, 1)
		unmute, err := offerAndCancel(ranks, func() {
			check(t, ranks[2].send(eagerSize, 0, tag))
			check(t, ranks[0].recv(eagerSize, 2, tag))
		})
		unmute()
		if !errors.Is(err, context.Canceled) {
			t.Errorf("the send gave %v", err)
		}
		check(t, ranks[1].send(eagerSize, 0, 1))
		if status, _, err := wildcard.Wait(context.Background(), "Wait"); !errors.Is(err, want) || err == nil && status.Count != eagerSize {
			t.Errorf("after a message with tag %d, the wildcard gave %+v, %v", tag, status, err)
		}
	}
}

func TestWithdrawnOfferDoesNotFailAReceiveThatIsTooShort(t *testing.T) {
	ranks := startRanks(t, "ab", impatient)
	short := ranks[0].irecvBytes(eagerSize, 1, 1)
	unmute, err := offerAndCancel(ranks, func() {})
	unmute()
	if !errors.Is(err, context.Canceled) {
		t.Errorf("the send gave %v", err)
	}
	check(t, ranks[1].send(eagerSize, 0, 1))
	if status, _, err := short.Wait(context.Background(), "Wait"); err != nil || status.Count != eagerSize {
		t.Errorf("the receive gave %+v, %v", status, err)
	}
}

func TestPromisedOfferFailsAReceiveThatIsTooShort(t *testing.T) {
	ranks := startRanks(t, "ab", impatient)
	short := ranks[0].irecvBytes(eagerSize, 1, 1)
	unmute, err := offerAndCancel(ranks, func() { check(t, ranks[1].send(eagerSize, 0, 2)) })
	unmute()
	check(t, err)
	if status, _, err := short.Wait(context.Background(), "Wait"); !errors.Is(err, fault.ErrTruncated) || status.Count != remoteOffer {
		t.Errorf("the receive gave %+v, %v", status, err)
	}
}

func TestShortReceiveFromASilentSenderGivesUpAndBreaksNothing(t *testing.T) {
	ranks := startRanks(t, "ab", impatient)
	connect(ranks[1], ranks[0])
	sent := ranks[1].isendBytes(remoteOffer, 0, 1)
	ranks[0].until(func(e *Engine) bool { return len(e.world.members[1].offers) > 0 })
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	ranks[1].locked(func(*Engine) {
		if _, err := ranks[0].Recv(ctx, "Recv", bufferOf(eagerSize), nil, 1, 1); !errors.Is(err, fault.ErrTruncated) {
			t.Errorf("the receive gave %v", err)
		}
	})
	_, _, err := sent.Wait(context.Background(), "Wait")
	check(t, err)
	connect(ranks[1], ranks[0])
}

func TestMessageOnAnotherGroupDoesNotKeepASendFromBeingWithdrawn(t *testing.T) {
	ranks := startRanks(t, "ab", impatient)
	other := derive(ranks)
	unmute, err := offerAndCancel(ranks, func() { check(t, other[1].send(eagerSize, 0, 0)) })
	unmute()
	if !errors.Is(err, context.Canceled) {
		t.Errorf("the send gave %v", err)
	}
}

func TestAbortEndsTheWaitOfCloseForAPromisedMessage(t *testing.T) {
	ranks := startRanks(t, "ab", impatient)
	unmute, err := offerAndCancel(ranks, func() { check(t, ranks[1].send(eagerSize, 0, 2)) })
	unmute()
	check(t, err)
	closed := start(ranks[1].Close)
	ranks[1].until(func(e *Engine) bool { return e.closing.begun })
	ranks[0].Abort(errors.New("on purpose"))
	check(t, <-closed)
}

func TestCloseDoesNotWaitOutAStoppedRankThatCanLoseNothing(t *testing.T) {
	t.Parallel()
	ranks := startRanks(t, "ab", impatient)
	connect(ranks[1], ranks[0])
	ranks[1].locked(func(*Engine) { check(t, ranks[0].Close()) })
}

func TestSynchronousSendIsNeverPromised(t *testing.T) {
	ranks := startRanks(t, "ab", impatient)
	connect(ranks[1], ranks[0])
	unmute := ranks[0].mute(1)
	defer unmute()
	ctx, cancel := context.WithCancel(context.Background())
	b := bufferOf(eagerSize)
	b.Synchronous = true
	sent := start(func() error { return ranks[1].Send(ctx, "Ssend", b, 0, 1) })
	ranks[0].until(func(e *Engine) bool { return len(e.world.members[1].offers) > 0 })
	check(t, ranks[1].send(eagerSize, 0, 2))
	cancel()
	if err := <-sent; !errors.Is(err, fault.ErrAborted) {
		t.Errorf("a send that may never match gave %v", err)
	}
}
