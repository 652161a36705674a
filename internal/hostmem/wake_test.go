package hostmem

import (
	"sync/atomic"
	"testing"
)

// woken says which of a rank's bells would have ended a sleep.
type woken struct{ nap, progress bool }

var (
	neither      = woken{}
	both         = woken{true, true}
	progressOnly = woken{progress: true}
)

// watch arms h's bells, or disarms them, and returns a look at which have been rung since.
func watch(h *Host, armed bool) func() woken {
	b := h.Bells()
	b.Nap.Disarm()
	b.Progress.Disarm()
	if armed {
		b.Nap.Arm()
		b.Progress.Arm()
	}
	nap, progress := b.Nap.Ticket(), b.Progress.Ticket()
	return func() woken { return woken{b.Nap.Ticket() != nap, b.Progress.Ticket() != progress} }
}

func asleep(h *Host) func() woken    { return watch(h, true) }
func computing(h *Host) func() woken { return watch(h, false) }

func expectWoken(t *testing.T, who string, look func() woken, want woken) {
	t.Helper()
	if got := look(); got != want {
		t.Errorf("%s: woke %+v, want %+v", who, got, want)
	}
}

func TestWakeReachesOnlySleepers(t *testing.T) {
	hosts := attachAll(2)
	look := asleep(hosts[1])
	hosts[0].Neighbors[1].Ring()
	expectWoken(t, "asleep", look, both)

	look = computing(hosts[1])
	hosts[0].Neighbors[1].Ring()
	expectWoken(t, "computing", look, neither)
}

func TestRouseReachesProgressGoroutineOfRankThatComputes(t *testing.T) {
	hosts := attachAll(2)
	look := computing(hosts[1])
	hosts[0].Neighbors[1].Rouse()
	expectWoken(t, "computing", look, progressOnly)
}

func TestRankSetWakesItsMembersOnce(t *testing.T) {
	hosts := attachAll(66) // more than one word
	var set RankSet
	for _, members := range []map[int]woken{{1: both, 63: both, 64: both, 65: both}, {}, {2: both}} {
		var looks []func() woken
		for _, h := range hosts {
			looks = append(looks, asleep(h))
		}
		for rank := range members {
			set.Add(hosts[rank])
		}
		set.Wake(hosts[0])
		for rank, look := range looks {
			if got := look(); got != members[rank] {
				t.Errorf("a set of %v woke %+v of rank %d", members, got, rank)
			}
		}
	}
}

func TestFlagIsRaisedFromItsTarget(t *testing.T) {
	if new(Flag).Raised() {
		t.Error("the zero Flag is raised")
	}
	flag := Flag{Word: new(atomic.Uint64), Target: 2}
	for word, want := range []bool{false, false, true, true} {
		flag.Word.Store(uint64(word))
		if flag.Raised() != want {
			t.Errorf("at %d, Raised is %v", word, !want)
		}
	}
}
