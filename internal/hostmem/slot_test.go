package hostmem

import (
	"sync"
	"testing"
)

func copied(s Slot) bool { return s.change(slotClaimed, slotCopied) }

func TestEveryMoveFromEverySlotState(t *testing.T) {
	const fails = -1
	moves := []struct {
		name string
		make func(Slot) bool
	}{{"Claim", Slot.Claim}, {"Withdraw", Slot.Withdraw}, {"Abandon", Slot.Abandon}, {"copied", copied}}
	outcomes := [slotStates][4]int{
		slotOffered:   {slotClaimed, slotWithdrawn, slotAbandoned, fails},
		slotClaimed:   {fails, fails, slotAbandoned, slotCopied},
		slotCopied:    {fails, fails, fails, fails},
		slotWithdrawn: {fails, fails, fails, fails},
		slotAbandoned: {slotAbandoned, fails, slotAbandoned, fails},
	}
	self := attachAll(1)[0].Self
	s, stale := self.Slot(1, 8), self.Slot(1, 7)
	for from, row := range outcomes {
		for i, move := range moves {
			s.words.state.Store(s.base + uint64(from))
			if move.make(stale) {
				t.Errorf("%s from state %d succeeded for an earlier transfer", move.name, from)
			}
			ok, want := move.make(s), row[i]
			if want == fails {
				want = from
			}
			if got := int(s.words.state.Load() - s.base); got != want || ok != (row[i] != fails) {
				t.Errorf("%s from state %d returned %v and left state %d, want %d", move.name, from, ok, got, want)
			}
		}
	}
}

func TestExactlyOneSideWinsEachRace(t *testing.T) {
	hosts := attachAll(2)
	var table SlotTable
	to := hosts[0].Neighbors[1]
	for transfer := range uint64(200) {
		number := table.Open(to, transfer, false)
		own, theirs := hosts[0].Self.Slot(number, transfer), hosts[1].Neighbors[0].Slot(number, transfer)
		var received bool
		var receiver sync.WaitGroup
		receiver.Go(func() { received = theirs.Claim() && copied(theirs) })
		stopped := own.Withdraw() || own.Abandon()
		receiver.Wait()
		if received == stopped {
			t.Fatalf("received is %v, and so is stopped", received)
		}
		table.Release(to, number, transfer)
	}
}

func TestSlotTable(t *testing.T) {
	h := attachAll(2)[0]
	even, odd := h.Neighbors[0], h.Neighbors[1]
	var table SlotTable
	for number := 1; number <= Slots; number++ {
		if got := table.Open(h.Neighbors[number%2], uint64(number), false); got != number {
			t.Fatalf("opened slot %d, want %d", got, number)
		}
	}
	table.Release(odd, 0, 5)
	table.Release(nil, 5, 5)
	table.Release(even, 5, 5)
	table.Release(odd, 5, 7)
	table.ReleaseAll(nil)
	if got := table.Open(odd, 1000, false); got != 0 {
		t.Fatalf("slot %d is free, though its transfer did not release it", got)
	}

	used := h.Self.Slot(5, 5).words
	used.attended.Store(true)
	table.Release(odd, 5, 5)
	table.Release(odd, 5, 5)
	if first, second := table.Open(odd, 1000, false), table.Open(odd, 1001, false); first != 5 || second != 0 {
		t.Errorf("after releasing slot 5 twice, opened %d and %d", first, second)
	}
	if used.attended.Load() || !h.Self.Slot(5, 1000).Claim() {
		t.Error("a reused slot does not start afresh")
	}

	table.ReleaseAll(even)
	for range Slots / 2 {
		if number := table.Open(odd, 2000, false); number == 0 || number%2 != 0 {
			t.Fatalf("after ReleaseAll, opened slot %d", number)
		}
	}
	if got := table.Open(odd, 2000, false); got != 0 {
		t.Errorf("ReleaseAll freed slot %d, which is another neighbor's", got)
	}
}

func TestSlotsAreAttendedOnceTheSenderWaits(t *testing.T) {
	var table SlotTable
	h := attachAll(2)[0]
	open := func(transfer uint64, attended bool) Slot {
		return h.Self.Slot(table.Open(h.Neighbors[1], transfer, attended), transfer)
	}
	if table.Unattended {
		t.Error("a new table has slots to attend")
	}
	blocking, started := open(1, true), open(2, false)
	if !blocking.Attended() || started.Attended() || !table.Unattended {
		t.Errorf("before a wait, attended is %v and %v", blocking.Attended(), started.Attended())
	}
	table.Attend(h)
	if !started.Attended() || table.Unattended {
		t.Error("a wait left a slot unattended")
	}
	table.ReleaseAll(h.Neighbors[1])
	if open(3, false).Attended() {
		t.Error("a slot kept its state after its release")
	}
}
