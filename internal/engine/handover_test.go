package engine_test

import (
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/progress"
)

// Whoever makes progress may turn up work of which no bell has told. It must hand that
// over before it goes. These tests plant such work on rank 0, and see that it gets done.

// ticking ranks have ticks only for work that is due soon.
var ticking = progress.Timing{Stall: never, Tick: time.Millisecond, LazyTick: never, Patience: never}

// offerWork has rank 1 offer a message. Plant starts its receive, and tells nobody. That begins
// with the allocation, so no frame goes out that would bring an answer. Notice then runs under the same lock.
func offerWork(ranks []testRank) (plant func(notice func()) (untilDone func())) {
	const tag = 9
	r := ranks[0]
	sent := ranks[1].startSend(largeSize, 0, tag)
	r.until(func() bool {
		r.Engine.PollLocked()
		return r.Members[1].OffersLocked() > 0
	})
	return func(notice func()) func() {
		m := message(nil, 1, tag)
		m.Extra = &engine.Extra{Allocate: func(size int) []byte { return make([]byte, size) }}
		var receive *engine.Request
		r.locked(func() {
			receive = r.ReceiveLocked(m)
			notice()
		})
		return func() {
			r.until(receive.Done)
			check(r.t, receive.Err())
			check(r.t, <-sent)
		}
	}
}

func TestWorkIsHandedToASleepingCall(t *testing.T) {
	for name, notice := range map[string]func(*engine.Engine){
		"by a call":                 (*engine.Engine).HandOverLocked,
		"by the progress goroutine": func(e *engine.Engine) { e.Host.Self.Rouse() },
	} {
		t.Run(name, func(t *testing.T) {
			parkedAndNapping(t, func(t *testing.T, timing progress.Timing) {
				ranks := startRanks(t, "aa", timing)
				plant := offerWork(ranks)
				received := ranks[0].startRecv(eagerSize, 1, 0)
				ranks[0].untilAsleep()
				plant(func() { notice(ranks[0].Engine) })()
				check(t, ranks[1].send(eagerSize, 0, 0))
				check(t, <-received)
			})
		})
	}
}

func TestWorkIsHandedToABriskTick(t *testing.T) {
	ranks := startRanks(t, "aa", ticking)
	plant := offerWork(ranks)
	ranks[0].irecv(eagerSize, 1, 0) // never matched: ticks are lazy so far
	plant(ranks[0].Engine.HandOverLocked)()
}

func TestTryProbeHandsOver(t *testing.T) {
	ranks := startRanks(t, "aa", ticking)
	untilDone := offerWork(ranks)(func() {})
	_, _, err := ranks[0].TryProbe(1, 0)
	check(t, err)
	untilDone()
}

func TestSendThatReadsNewsHandsOver(t *testing.T) {
	ranks := startRanks(t, "aaa", ticking)
	untilDone := offerWork(ranks)(func() {})
	check(t, ranks[2].Close())
	check(t, ranks[0].send(eagerSize, 1, 0))
	untilDone()
}

func TestSocketGoroutineHandsOver(t *testing.T) {
	ranks := startRanks(t, "aab", ticking)
	ranks[0].until(ranks[0].LinkTo(2).Up) // making the link hands over too
	untilDone := offerWork(ranks)(func() {})
	check(t, ranks[2].send(eagerSize, 0, 0))
	untilDone()
}

func TestTickThatFindsTheLockHeldComesAgain(t *testing.T) {
	ranks := startRanks(t, "aa", ticking)
	offerWork(ranks)(func() {
		ranks[0].Engine.HandOverLocked()
		time.Sleep(10 * ticking.Tick)
	})()
}
