package link

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/frame"
)

// idleRank stands in for an engine that never reads.
type idleRank struct {
	Reader
	Observer
	linked chan struct{}
}

func (idleRank) SettleLocked()                         {}
func (idleRank) RemindLocked(bool)                     {}
func (r idleRank) LinkedLocked(*Link, bool)            { close(r.linked) }
func (idleRank) EndedLocked(l *Link, f Fate, _ string) { l.Close(f) }

// burstingLink returns a link that is up, and for which no pause ends a burst.
func burstingLink(t *testing.T) *Link {
	var networks [2]*Network
	linked := make(chan struct{})
	for rank := range networks {
		listener, err := Listen("127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		r := idleRank{linked: linked}
		n, err := NewNetwork(Config{Self: Identity{Job: 7, Rank: rank}, Timeout: time.Hour, BurstGap: time.Hour, Lock: new(sync.Mutex), Reader: r, Observer: r}, listener)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			n.Lock.Lock()
			n.Stop()
			n.Lock.Unlock()
			n.Wait()
			n.Poller.Close()
		})
		networks[rank] = n
	}
	add := func(n, to *Network) *Link {
		n.Lock.Lock()
		defer n.Lock.Unlock()
		l := n.Add(nil, to.Self, to.Listener.Addr().String(), "secret", 0)
		if n.Self.Rank == 0 {
			l.Connect()
		}
		return l
	}
	add(networks[1], networks[0])
	l := add(networks[0], networks[1])
	<-linked
	l.network.Lock.Lock()
	t.Cleanup(l.network.Lock.Unlock)
	return l
}

// writeBurst says after each of that many sends whether frames are held.
func writeBurst(t *testing.T, l *Link, sends int) (held []bool) {
	for range sends {
		if h := frame.Of(frame.Eager); !l.Write(&h, nil, InBurst) {
			t.Fatal("the link has no room")
		}
		held = append(held, l.holds())
	}
	return held
}

func TestBurstIsHeldUntilItIsAsLongAsTheLast(t *testing.T) {
	l := burstingLink(t)
	for _, want := range [][]bool{{false, false, false}, {true, true, false}, {true, true, false, false}, {true, true, true, false}, {true, true}, {true, false}} {
		if held := writeBurst(t, l, len(want)); !slices.Equal(held, want) {
			t.Errorf("frames are held %v, want %v", held, want)
		}
		if l.network.EndBursts(); l.holds() {
			t.Error("frames are held after the burst has ended")
		}
	}
}

func TestLinkThatDelayedAFrameHoldsNoneForLong(t *testing.T) {
	l := burstingLink(t)
	n := l.network
	writeBurst(t, l, 4)
	n.EndBursts()
	writeBurst(t, l, 3)
	n.born = n.born.Add(-2 * n.BurstGap) // so that much time passes
	n.Tick()
	if l.holds() {
		t.Error("frames are held after a tick")
	}
	n.EndBursts()
	if held := writeBurst(t, l, 3); slices.Contains(held, true) {
		t.Errorf("frames are held %v", held)
	}
}
