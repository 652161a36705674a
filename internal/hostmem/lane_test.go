package hostmem

import "testing"

// write sends a record of one byte from h to rank 1, and reports whether there was room.
func write(h *Host, value byte) bool {
	out := &h.Neighbors[1].Out
	head, _, ok := out.Reserve(1, 0)
	if ok {
		head[0] = value
		out.Commit()
	}
	return ok
}

// drain returns the bytes that write has put in the lane from rank 0 to rank 1.
func drain(t *testing.T, hosts []*Host) string {
	t.Helper()
	var values []byte
	for lane := hosts[1].Lanes[hosts[1].Neighbors[0].In]; ; lane.Release() {
		head, _, ok, err := lane.Peek()
		if err != nil {
			t.Fatal(err)
		}
		if !ok {
			return string(values)
		}
		values = append(values, head[0])
	}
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
	expectWoken(t, "reader", reader, keeperOnly)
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
	for rank, h := range hosts {
		if shared := h.Neighbors[1].Out.Own() == nil; shared != (h == first || h == second) {
			t.Errorf("rank %d shares its lane: %v", rank, shared)
		}
	}
	for range first.Self.Out.Shape.Records { // several times round the ring
		write(first, 'a')
		write(second, 'b')
		write(first, 'c')
		if got := drain(t, hosts); got != "abc" {
			t.Fatalf("read %q", got)
		}
	}
}

func TestUnlockingWakesWriterThatWasTurnedAway(t *testing.T) {
	for name, c := range map[string]struct {
		unlock func(*Lane)
		want   string
	}{"Commit": {(*Lane).Commit, "ab"}, "Cancel": {(*Lane).Cancel, "b"}} {
		t.Run(name, func(t *testing.T) {
			hosts, holder, other := sharing()
			held := &holder.Neighbors[1].Out
			head, _, _ := held.Reserve(1, 0)
			head[0] = 'a'
			look := asleep(other)
			if write(other, 'x') {
				t.Fatal("wrote to a lane that another rank holds")
			}
			c.unlock(held)
			expectWoken(t, "the other writer", look, both)
			write(other, 'b')
			if got := drain(t, hosts); got != c.want {
				t.Errorf("read %q, want %q", got, c.want)
			}
		})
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
			head, _, _ := held.Reserve(1, 0)
			head[0] = 'b'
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
