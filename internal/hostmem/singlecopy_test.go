package hostmem

import (
	"bytes"
	"os"
	"testing"

	"github.com/shmcomm/shmcomm/internal/sys"
)

func TestFinishAndAbandonExcludeEachOther(t *testing.T) {
	hosts, table := attachAll(2), new(SlotTable)
	claimed := func(id uint64) Slot {
		slot := hosts[0].Self.Slot(table.Open(hosts[0].Neighbors[1], id, false), id)
		slot.Claim()
		return slot
	}
	if slot := claimed(1); !slot.Abandon() || slot.Finish() {
		t.Error("a copy was finished after it was abandoned")
	}
	if slot := claimed(2); !slot.Finish() || slot.Abandon() {
		t.Error("a copy was abandoned after it was finished")
	}
}

func TestFailedReadIsRemembered(t *testing.T) {
	sender := attachAll(2)[1].Neighbors[0]
	sender.access.probed.Store(true)
	sender.access.allowed.Store(true)
	if sender.Read(make([]byte, 1), 0) || sender.CanRead() {
		t.Error("a read at an address that nobody has succeeded, or would be tried again")
	}
}

func TestCopyBetweenProcessesNeedsLeaveAndProof(t *testing.T) {
	src, dst := pattern(3001), sys.Aligned(3001)
	kernelAllows := sys.ReadProcess(os.Getpid(), make([]byte, 1), sys.Address(src)) == nil
	for _, c := range []struct{ enabled, stranger bool }{{false, false}, {true, true}, {true, false}} {
		hosts := attachAll(2)
		hosts[1].singleCopy = c.enabled
		if c.stranger {
			hosts[0].Self.summary.process.token++
		}
		sender := hosts[1].Neighbors[0]
		if can := sender.CanRead(); can != (c.enabled && !c.stranger && kernelAllows) {
			t.Errorf("%+v: CanRead returned %v", c, can)
		} else if can && !(sender.Read(dst, sys.Address(src)) && bytes.Equal(dst, src)) {
			t.Error("the message did not arrive")
		}
	}
}
