package engine_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/progress"
)

// These tests are of ranks that stop answering, for a while or for good.

// impatient ranks soon take a peer for stopped.
var impatient = progress.Timing{Tick: progress.DefaultTiming.Tick, Patience: time.Millisecond}

// killHost ends ranks as the death of their host would: none can tell of another's.
func killHost(ranks []testRank) {
	var resumes []func()
	for _, r := range ranks {
		resumes = append(resumes, r.stop())
	}
	for i, r := range ranks {
		r.Engine.Network.Stop()
		resumes[i]()
	}
	for _, r := range ranks {
		r.Kill()
	}
}

func TestEveryRankOfAHostThatDiesIsKnownDead(t *testing.T) {
	ranks := startRanks(t, "aaaabbbbcccc", impatient)
	for rank := 4; rank < 8; rank++ {
		witness := ranks[rank+4]
		witness.until(witness.LinkTo(rank).Up)
	}
	killHost(ranks[4:8])
	for _, p := range ranks[1].Members[4:8] {
		ranks[1].until(func() bool { return p.Fate == link.Dead })
	}
}

// startMuted starts ranks of which the first's frames do not reach the second until unmute.
func startMuted(t *testing.T, layout string) (ranks []testRank, unmute func()) {
	var r relay
	ranks = startRanks(t, layout, impatient, r.install)
	pass(ranks[1], ranks[0], eagerSize, 0)
	unmute = r.mute()
	t.Cleanup(unmute)
	return ranks, unmute
}

func (r testRank) untilOffered(by int) {
	r.until(func() bool { return r.Members[by].OffersLocked() > 0 })
}

// offerAndCancel has rank 1 give up a send to rank 0. Meanwhile runs once the RTS has arrived.
func offerAndCancel(ranks []testRank, meanwhile func()) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	sent := start(func() error { return ranks[1].Send(ctx, "Send", message(pattern(largeSize, 1), 0, 1)) })
	ranks[0].untilOffered(1)
	meanwhile()
	cancel()
	return <-sent
}

func TestWildcardOutlivesAWithdrawnOfferUnlessItWasPassed(t *testing.T) {
	for tag, want := range map[int]error{1: fault.ErrAborted, 2: nil} {
		ranks, unmute := startMuted(t, "abc")
		wildcard := ranks[0].irecv(largeSize, engine.AnySource, 1)
		if err := offerAndCancel(ranks, func() { pass(ranks[2], ranks[0], eagerSize, tag) }); !errors.Is(err, context.Canceled) {
			t.Errorf("the send gave %v", err)
		}
		unmute()
		check(t, ranks[1].send(eagerSize, 0, 1))
		if status, err := wait(wildcard); !errors.Is(err, want) || err == nil && status.Count != eagerSize {
			t.Errorf("after a message with tag %d, the wildcard gave %+v, %v", tag, status, err)
		}
	}
}

func TestWithdrawnOfferDoesNotFailAReceiveThatIsTooShort(t *testing.T) {
	ranks, unmute := startMuted(t, "ab")
	short := ranks[0].irecv(eagerSize, 1, 1)
	if err := offerAndCancel(ranks, func() {}); !errors.Is(err, context.Canceled) {
		t.Errorf("the send gave %v", err)
	}
	unmute()
	check(t, ranks[1].send(eagerSize, 0, 1))
	if status, err := wait(short); err != nil || status.Count != eagerSize {
		t.Errorf("the receive gave %+v, %v", status, err)
	}
}

func TestPromisedOfferFailsAReceiveThatIsTooShort(t *testing.T) {
	ranks, unmute := startMuted(t, "ab")
	short := ranks[0].irecv(eagerSize, 1, 1)
	check(t, offerAndCancel(ranks, func() { check(t, ranks[1].send(eagerSize, 0, 2)) }))
	unmute()
	if status, err := wait(short); !errors.Is(err, fault.ErrTruncated) || status.Count != largeSize {
		t.Errorf("the receive gave %+v, %v", status, err)
	}
}

func TestPromisedOfferArrivesWhole(t *testing.T) {
	ranks, unmute := startMuted(t, "ab")
	check(t, offerAndCancel(ranks, func() { check(t, ranks[1].send(eagerSize, 0, 2)) }))
	unmute()
	check(t, ranks[0].recv(largeSize, 1, 1))
}

func TestShortReceiveFromASilentSenderGivesUpAndBreaksNothing(t *testing.T) {
	ranks := startRanks(t, "ab", impatient)
	sent := ranks[1].isend(largeSize, 0, 1)
	ranks[0].untilOffered(1)
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	resume := ranks[1].stop()
	if _, err := ranks[0].Recv(ctx, "Recv", message(make([]byte, eagerSize), 1, 1)); !errors.Is(err, fault.ErrTruncated) {
		t.Errorf("the receive gave %v", err)
	}
	resume()
	_, err := wait(sent)
	check(t, err)
	pass(ranks[1], ranks[0], eagerSize, 0)
}

func TestMessageOnAnotherGroupDoesNotKeepASendFromBeingWithdrawn(t *testing.T) {
	ranks, _ := startMuted(t, "ab")
	other := derive(ranks)
	if err := offerAndCancel(ranks, func() { check(t, other[1].send(eagerSize, 0, 0)) }); !errors.Is(err, context.Canceled) {
		t.Errorf("the send gave %v", err)
	}
}

func TestAbortEndsTheWaitOfCloseForAPromisedMessage(t *testing.T) {
	ranks, unmute := startMuted(t, "ab")
	check(t, offerAndCancel(ranks, func() { check(t, ranks[1].send(eagerSize, 0, 2)) }))
	unmute()
	closed := start(ranks[1].Close)
	ranks[1].until(ranks[1].Closed.Load)
	ranks[0].Abort(errors.New("on purpose"))
	check(t, <-closed)
}

func TestCloseDoesNotWaitOutAStoppedRankThatCanLoseNothing(t *testing.T) {
	t.Parallel() // it mostly waits
	ranks := startRanks(t, "ab", impatient)
	pass(ranks[1], ranks[0], eagerSize, 0)
	ranks[1].stop()
	check(t, ranks[0].Close())
}

func TestSynchronousSendIsNeverPromised(t *testing.T) {
	ranks, _ := startMuted(t, "ab")
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	m := message(make([]byte, eagerSize), 0, 1)
	m.Synchronous = true
	sent := start(func() error { return ranks[1].Send(ctx, "Ssend", m) })
	ranks[0].untilOffered(1)
	check(t, ranks[1].send(eagerSize, 0, 2))
	cancel()
	if err := <-sent; !errors.Is(err, fault.ErrAborted) {
		t.Errorf("a send that may never match gave %v", err)
	}
}
