package hostmem

import (
	"slices"
	"testing"
)

// write sends a record of one byte from h to rank 1, and reports whether there was room.
func write(h *Host, value byte) bool {
	out := &h.Neighbors[1].Out
	cell, _ := out.Reserve(1, 0)
	if cell != nil {
		cell.Data[0] = value
		out.Commit()
	}
	return cell != nil
}

// drain returns the bytes that write has put in the lanes into rank 1, the last lane's first.
func drain(t *testing.T, hosts []*Host) string {
	t.Helper()
	var values []byte
	for index, lane := range slices.Backward(hosts[1].Lanes) {
		for hosts[1].LanesInUse()>>index&1 != 0 && lane.Ready() {
			head, _, _, err := lane.Peek()
			if err != nil {
				t.Fatal(err)
			}
			values = append(values, head[0])
			lane.Release()
		}
	}
	return string(values)
}

func TestCommitWakesReader(t *testing.T) {
	hosts := attachAll(2)
	reader := asleep(hosts[1])
	write(hosts[0], 'a')
	expectWoken(t, "reader", reader, both)
	out := &hosts[0].Neighbors[1].Out
	if out.Drained() || drain(t, hosts) != "a" || !out.Drained() {
		t.Error("the lane is not drained by reading its one record")
	}
}

func TestWantRoomRousesReaderWhoWakesWriter(t *testing.T) {
	hosts := attachAll(3)
	reader, writer, bystander := computing(hosts[1]), asleep(hosts[0]), asleep(hosts[2])
	hosts[0].Neighbors[1].Out.WantRoom()
	expectWoken(t, "reader", reader, progressOnly)
	expectWoken(t, "writer, before MadeRoom", writer, neither)
	hosts[1].MadeRoom()
	expectWoken(t, "writer", writer, both)
	expectWoken(t, "bystander", bystander, neither)
}

// sharing returns the smallest host in which two ranks share their lanes.
func sharing() (hosts []*Host, first, second *Host) {
	hosts = attachAll(maxLanes + 1)
	return hosts, hosts[0], hosts[maxLanes]
}

func TestWritersOfSharedLaneKeepOneOrder(t *testing.T) {
	hosts, first, second := sharing()
	hosts[1].summary.lanesGiven.Store(maxLanes - sharedLanes) // so that neither can move
	for range first.Self.Out.Shape.Records {                  // several times round the ring
		write(first, 'a')
		write(second, 'b')
		write(first, 'c')
		if got := drain(t, hosts); got != "abc" {
			t.Fatalf("read %q", got)
		}
	}
}

func TestUnlockingWakesWriterThatWasTurnedAway(t *testing.T) {
	hosts, holder, other := sharing()
	held := &holder.Neighbors[1].Out
	cell, _ := held.Reserve(1, 0)
	cell.Data[0] = 'a'
	look := asleep(other)
	if write(other, 'x') {
		t.Fatal("wrote to a lane that another rank holds")
	}
	held.Commit()
	expectWoken(t, "the other writer", look, both)
	write(other, 'b')
	if got := drain(t, hosts); got != "ab" {
		t.Errorf("read %q", got)
	}
}

func TestFullSharedLaneIsNotLeftLocked(t *testing.T) {
	hosts, first, second := sharing()
	for write(first, 'a') {
	}
	drain(t, hosts)
	if !write(second, 'b') || drain(t, hosts) != "b" {
		t.Error("the other rank cannot use the lane")
	}
}

func TestSharedLaneOutlivesItsHolder(t *testing.T) {
	for name, c := range map[string]struct {
		committed bool
		want      string
	}{"dies while writing": {false, "ac"}, "dies before unlocking": {true, "abc"}} {
		t.Run(name, func(t *testing.T) {
			hosts, holder, other := sharing()
			write(holder, 'a')
			held := &holder.Neighbors[1].Out
			cell, _ := held.Reserve(1, 0)
			cell.Data[0] = 'b'
			if c.committed {
				held.writer.Commit()
			}
			other.Neighbors[holder.Self.Rank].Ended(false)
			write(other, 'c')
			if got := drain(t, hosts); got != c.want {
				t.Errorf("read %q, want %q", got, c.want)
			}
		})
	}
}

func TestOnlyLanesThatWereWrittenAreInUse(t *testing.T) {
	hosts := attachAll(maxLanes)
	write(hosts[0], 'a')
	write(hosts[5], 'b')
	if lanes := hosts[1].LanesInUse(); lanes != 1<<0|1<<5 || hosts[5].Neighbors[1].Out.Shared() {
		t.Errorf("lanes %b are in use", lanes)
	}
}

func TestFrequentSendersGetLanesOfTheirOwn(t *testing.T) {
	hosts := attachAll(128)
	for i := range maxLanes - sharedLanes + 1 {
		h := hosts[i*sharedLanes] // all begin on one lane
		out := &h.Neighbors[1].Out
		for range frequentFrom + 1 {
			write(h, 'a')
		}
		if !out.Shared() {
			t.Fatal("a rank left its lane before that was read, so its messages could change order")
		}
		drain(t, hosts)
		write(h, 'b')
		if noneLeft := i == maxLanes-sharedLanes; out.Shared() != noneLeft {
			t.Errorf("sender %d shares its lane: %v", i, out.Shared())
		}
		if drain(t, hosts) != "b" {
			t.Errorf("sender %d's next record was lost", i)
		}
	}
}
