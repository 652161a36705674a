package engine_test

import (
	"testing"

	"github.com/shmcomm/shmcomm/internal/progress"
)

// starves reports whether others hold every buffer of r's pipe. It needs the lock.
func (r testRank) starves(rank int) bool { return r.Engine.Host.Pipe.Starves(r.Members[rank].Neighbor) }

// holdPipe has two stopped ranks hold every buffer of the sender's pipe. Release has them receive their messages.
var holdPipe = map[string]func(sender testRank, holders []testRank) (release func()){
	"with eager messages": func(sender testRank, holders []testRank) func() {
		resumes, sends := []func(){holders[0].stop(), holders[1].stop()}, 0
		for full := false; !full; sends++ {
			check(sender.t, sender.send(pipedSize, holders[sends%2].Rank(), sends))
			sender.locked(func() { full = sender.Engine.Host.Pipe.NextFree() == 0 })
		}
		return func() {
			resumes[0]()
			resumes[1]()
			for tag := range sends {
				check(sender.t, holders[tag%2].recv(pipedSize, sender.Rank(), tag))
			}
		}
	},
	"with chunks": func(sender testRank, holders []testRank) func() {
		const size = 2 << 20 // more than the pipe holds
		var results []<-chan error
		var resumes []func()
		for _, h := range holders {
			results = append(results, sender.startSend(size, h.Rank(), 0))
			h.until(func() bool { h.Engine.PollLocked(); return h.Members[sender.Rank()].OffersLocked() > 0 })
		}
		resumeSender := sender.stop()
		for _, h := range holders {
			results = append(results, h.startRecv(size, sender.Rank(), 0))
			h.untilAsleep() // it has asked for chunks
			resumes = append(resumes, h.stop())
		}
		resumeSender()
		return func() {
			for _, resume := range resumes {
				resume()
			}
			for _, result := range results {
				check(sender.t, <-result)
			}
		}
	},
}

func TestLargeMessagesPassWhileStoppedRanksHoldThePipe(t *testing.T) {
	for name, hold := range holdPipe {
		t.Run(name, func(t *testing.T) {
			parkedAndNapping(t, func(t *testing.T, timing progress.Timing) {
				ranks := startRanks(t, "aaaa", timing)
				sender, receiver := ranks[0], ranks[3]
				release := hold(sender, ranks[1:3])
				sender.until(func() bool { return sender.starves(receiver.Rank()) })
				for tag, size := range []int{pipedSize, largeSize, 1<<20 + 1, eagerSize, pipedSize} {
					pass(sender, receiver, size, tag)
				}
				release()
				pass(sender, receiver, largeSize, 0)
			})
		})
	}
}

func TestMessagesKeepTheirOrderWhileRanksThatNeverReceiveHoldThePipe(t *testing.T) {
	ranks := startRanks(t, "aaa", progress.UntimedWaits)
	sender := ranks[0]
	for full := false; !full; {
		check(t, sender.send(pipedSize, 1, 0)) // rank 1 makes no call
		sender.locked(func() { full = sender.starves(2) })
	}
	sizes := []int{pipedSize, eagerSize, largeSize, pipedSize + 1, eagerSize + 1}
	for _, size := range sizes {
		sender.isend(size, 2, 0)
	}
	for _, size := range sizes {
		check(t, ranks[2].recv(size, 0, 0))
	}
}

func TestPipeIsFreeAgainWhenItsHolderDies(t *testing.T) {
	ranks := startRanks(t, "aaa", parking)
	sender := ranks[0]
	ranks[1].stop()
	for full := false; !full; {
		check(t, sender.send(pipedSize, 1, 0))
		sender.locked(func() { full = sender.starves(2) })
	}
	sender.NeighborEnded(1)
	sender.until(func() bool { return !sender.starves(2) })
	check(t, sender.send(pipedSize, 2, 0)) // it is eager again, so needs no receive
	check(t, ranks[2].recv(pipedSize, 0, 0))
}
