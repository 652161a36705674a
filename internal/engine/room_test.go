package engine

import "testing"

// blockSend returns once a send from rank 0 to rank 1 is asleep for want of room.
func blockSend(ranks []testRank) <-chan error {
	ranks[0].fillLane(1)
	sent := start(func() error { return ranks[0].send(eagerSize, 1, 0) })
	ranks[0].untilAsleep(1)
	ranks[0].lullKeeper()
	return sent
}

func TestDrainingWakesSender(t *testing.T) {
	parkedAndNapping(t, func(t *testing.T, timing Timing) {
		ranks := startRanks(t, "aa", timing)
		restart := ranks[1].stopKeeper()
		sent := blockSend(ranks)
		restart()
		check(t, <-sent)
	})
}

func TestReceivingInPlaceWakesSender(t *testing.T) {
	parkedAndNapping(t, func(t *testing.T, timing Timing) {
		ranks := startRanks(t, "aa", timing)
		ranks[1].stopKeeper()
		sent := blockSend(ranks)
		for ranks[1].tryRecv(0, 0).Matched() {
		}
		check(t, <-sent)
	})
}

func TestTakingChunkWakesSender(t *testing.T) {
	parkedAndNapping(t, func(t *testing.T, timing Timing) {
		ranks := startRanks(t, "aa", timing)
		sender, receiver := ranks[0], ranks[1]
		restart := receiver.stopKeeper()
		receiver.irecvBytes(hugeSize, 0, 0)
		sent := start(func() error { return sender.send(hugeSize, 1, 0) })
		receiver.until(func(e *Engine) bool {
			e.progressLocked(nil)
			return e.mover.chunks > 0 // from now on only the mover reads the lane
		})
		sender.untilAsleep(1)

		var pieces uint32
		sender.locked(func(e *Engine) { pieces = e.mover.pieces })
		receiver.locked(func(e *Engine) { e.moveLocked() })
		sender.until(func(e *Engine) bool { return e.mover.pieces > pieces })
		restart()
		check(t, <-sent)
	})
}

func TestStreamThatStartsAtAFullLaneAsksForRoom(t *testing.T) {
	parkedAndNapping(t, func(t *testing.T, timing Timing) {
		ranks := startRanks(t, "aa", timing)
		sender, receiver := ranks[0], ranks[1]
		sent := start(func() error { return sender.send(offeredSize, 1, 1) })
		sender.untilAsleep(1)
		receiver.locked(func(e *Engine) { e.progressLocked(nil) })
		sender.fillLane(1)

		h := receiver.irecvBytes(offeredSize, 0, 1)
		check(t, <-sent)
		_, _, err := h.Wait(t.Context(), "Wait")
		check(t, err)
	})
}

func TestQueuedSendEndsThoughTicksNeverStop(t *testing.T) {
	sender := startRanks(t, "aa", parking)[0]
	sender.fillLane(1)
	h := sender.isendBytes(eagerSize, 1, 0)
	sender.until(func(e *Engine) bool {
		e.duty.started = true // as if by another request
		e.mu.Unlock()
		e.tick()
		e.mu.Lock()
		return h.request.state == done
	})
}
