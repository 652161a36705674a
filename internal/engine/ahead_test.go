package engine

import (
	"bytes"
	"context"
	"errors"
	"testing"
)

const segmentSize = 3000

func smallSegments(c *Config) {
	c.Sizes.EagerRemote, c.Sizes.Chunk = 64, segmentSize
	c.Sizes.Budget = 8 * 4 * (segmentSize + messageOverhead) // a window of four
}

func segment(index int) []byte {
	data := make([]byte, segmentSize)
	for i := range data {
		data[i] = byte(i%251 + index)
	}
	return data
}

func sendSegment(c *Collective, index int) error {
	c.StartSend(1, segment(index), segmentSize)
	return c.Complete(context.Background())
}

func receiveSegment(c *Collective, index int) error {
	dst := make([]byte, segmentSize)
	c.StartRecv(0, dst, segmentSize)
	if err := c.Complete(context.Background()); err != nil {
		return err
	}
	if !bytes.Equal(dst, segment(index)) {
		return errors.New("a segment arrived changed")
	}
	return nil
}

func TestSegmentsAfterTheFirstNeedNoReadyWithinTheWindow(t *testing.T) {
	const segments, window = 20, 4
	ranks := startRanks(t, "ab", UntimedWaits, smallSegments)
	for range 2 { // each call starts with a round trip
		sent := start(func() error {
			return ranks[0].run(func(c *Collective) (err error) {
				for i := 0; err == nil && i < segments; i++ {
					err = sendSegment(c, i)
				}
				return err
			})
		})
		// The receiver waits until the sender is stuck, and counts what it has been sent whole.
		untilOffered := func() (whole int) {
			ranks[1].until(func(e *Engine) bool {
				whole = 0
				for m := range e.world.queues[collectiveTraffic].arrivals.list.all {
					if !m.head.usesBudget() {
						return true
					}
					whole++
				}
				return false
			})
			return whole
		}
		ranks[0].until(func(e *Engine) bool { return e.world.members[1].owed[collectiveTraffic] == 0 })
		check(t, ranks[1].run(func(c *Collective) (err error) {
			for i := 0; err == nil && i < segments; i++ {
				if i < 2 {
					if whole := untilOffered(); whole != i*window {
						t.Errorf("before segment %d, %d were sent ahead", i, whole)
					}
				}
				err = receiveSegment(c, i)
			}
			return err
		}))
		check(t, <-sent)
	}
}

// arriveInPart has r hear the offer of a segment that is sent ahead, and that much of its data.
func (r testRank) arriveInPart(c *Collective, size int) (rest func()) {
	from := r.members[0]
	offer := head{call: *c.Signature(), transfer: 1, elements: segmentSize, size: segmentSize, flag: sentAhead}
	offer.envelope = envelope{group: r.id, kind: frameOffer, traffic: collectiveTraffic}
	chunk := head{envelope: envelope{group: offer.transfer, kind: frameChunk}}
	r.locked(func(e *Engine) {
		check(r.t, e.handleLocked(from, &offer, nil))
		check(r.t, e.handleLocked(from, &chunk, segment(0)[:size]))
	})
	return func() {
		r.locked(func(e *Engine) { check(r.t, e.handleLocked(from, &chunk, segment(0)[size:])) })
	}
}

func TestReceiveTakesOverASegmentThatHasPartlyArrived(t *testing.T) {
	for _, early := range []int{0, 1, segmentSize - 1, segmentSize} {
		for _, allocates := range []bool{false, true} {
			r, dst := startRanks(t, "ab", UntimedWaits, smallSegments)[1], make([]byte, segmentSize)
			check(t, r.run(func(c *Collective) error {
				rest := r.arriveInPart(c, early)
				if allocates {
					c.StartRecvNew(0, func(_, size int) []byte { return dst[:size] })
				} else {
					c.StartRecv(0, dst, segmentSize)
				}
				rest()
				return c.Complete(context.Background())
			}))
			if !bytes.Equal(dst, segment(0)) {
				t.Errorf("with %d bytes early, it arrived changed", early)
			}
		}
	}
}

func TestClosingDropsASegmentThatHasPartlyArrived(t *testing.T) {
	r := derive(startRanks(t, "ab", UntimedWaits, smallSegments, func(c *Config) { c.Sizes.Budget = 1 << 20 }))[1]
	var rest func()
	check(t, r.run(func(c *Collective) error {
		rest = r.arriveInPart(c, 100)
		return nil
	}))
	check(t, r.Close())
	rest()
	r.locked(func(*Engine) {
		p := r.members[0]
		if len(p.offers)+len(p.receives) > 0 || p.matched[collectiveTraffic] != segmentSize+messageOverhead {
			t.Errorf("%d offers and %d receives remain, and %d bytes of budget are free", len(p.offers), len(p.receives), p.matched[collectiveTraffic])
		}
	})
}

// In a group this large, a rank that hears of a break passes it on to only some members.
func TestBreakLeavesNoFrameHeldForAChunkThatNeverComes(t *testing.T) {
	const to = 3
	ranks := startRanks(t, "aaabaaaaaa", parking, smallSegments)
	r := derive(ranks)[0]
	check(t, ranks[0].send(eagerSize, to, 0))
	check(t, ranks[to].recv(eagerSize, 0, 0))
	r.locked(func(e *Engine) {
		p, call := r.members[to], Signature{Seq: 1}
		p.remote.readyFor = callID{r.id, call.Seq}
		p.writing = true // so that both queue
		e.world.startSendLocked(nil, bufferOf(eagerSize), to, 1, true)
		r.startSendLocked(&call, bufferOf(segmentSize), to, 0, true)
		p.writing = false
		e.flushBacklogLocked()
		r.heedLocked(noticeHead{kind: breakNotice, subject: 1, culprit: -1}, nil)
		if p.holds() {
			t.Fatal("a send has completed, but nothing will write its frame")
		}
	})
	check(t, ranks[to].recv(eagerSize, 0, 1))
}
