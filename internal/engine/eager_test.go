package engine

import (
	"testing"

	"github.com/shmcomm/shmcomm/internal/datatype"
)

// tryRecv is TryRecv as a rank with a CPU of its own makes it.
func (r testRank) tryRecv(from, tag int) Status {
	r.locked(func(e *Engine) { e.duty.spinRounds = spinRounds })
	defer r.locked(func(e *Engine) { e.duty.spinRounds = 0 })
	return r.TryRecv(make([]byte, eagerSize), eagerSize, byteInfo, from, tag)
}

func TestReceiveInPlaceTakesOnlyWhatIsItsTurn(t *testing.T) {
	for name, c := range map[string]struct {
		before func(sender, receiver testRank)
		takes  bool
	}{
		"nothing is ahead": {func(_, _ testRank) {}, true},
		"a receive was posted first": {func(_, receiver testRank) {
			receiver.irecvBytes(eagerSize, AnySource, AnyTag)
		}, false},
		"an earlier message has left the lane": {func(sender, receiver testRank) {
			check(sender.t, sender.send(eagerSize, 1, 5))
			receiver.locked(func(e *Engine) { e.progressLocked(nil) })
		}, false},
		"another tag is at the front": {func(sender, _ testRank) {
			check(sender.t, sender.send(eagerSize, 1, 4))
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			ranks := startRanks(t, "aa", parking)
			sender, receiver := ranks[0], ranks[1]
			receiver.stopKeeper()
			c.before(sender, receiver)
			check(t, sender.send(eagerSize, 1, 5))
			if status := receiver.tryRecv(0, 5); status.Matched() != c.takes {
				t.Errorf("the status is %+v", status)
			}
		})
	}
}

func TestWildcardComesToAMessageThatCannotBeTakenInPlace(t *testing.T) {
	for name, odd := range map[string]*Buffer{
		"too long":   bufferOf(2 * eagerSize),
		"wrong type": {Bytes: make([]byte, 8), Count: 1, Type: datatype.Of[float64]()},
		"nil slice":  {Type: byteInfo, Nil: true},
	} {
		t.Run(name, func(t *testing.T) {
			ranks := startRanks(t, "aaa", parking, func(c *Config) { c.Crowded = false })
			check(t, ranks[1].Send(t.Context(), "Send", odd, 0, 0))
			for range 2 { // a turn for each sender
				check(t, ranks[2].send(eagerSize, 0, 0))
				if status, _ := ranks[0].Sendrecv(t.Context(), bufferOf(eagerSize), AnySource, bufferOf(0), NoRank, 0); status.Source == 1 {
					return
				}
			}
			t.Error("rank 2's messages keep rank 1's waiting")
		})
	}
}
