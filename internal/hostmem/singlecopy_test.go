package hostmem

import (
	"bytes"
	"os"
	"sync"
	"testing"

	"github.com/shmcomm/shmcomm/internal/sys"
)

var testCut = Cut{Help: 2 * LineSize, Piece: 2 * LineSize}

const fourPieces = 8 * LineSize

// A transfer is both sides of a claimed offer from rank 0 to rank 1.
type transfer struct {
	hosts      []*Host
	slot       Slot
	src, dst   []byte
	pull, push Copy
}

func newTransfer(hosts []*Host, size int) *transfer {
	x := &transfer{hosts: hosts, src: pattern(size), dst: sys.Aligned(size)}
	x.slot = hosts[0].Self.Slot(new(SlotTable).Open(hosts[0].Neighbors[1], 1, false), 1)
	x.slot.Claim()
	x.pull.Begin(hosts[1].Neighbors[0], x.slot, x.dst, 0, x.src, testCut)
	x.push.Begin(hosts[0].Neighbors[1], x.slot, x.src, 0, x.dst, testCut)
	return x
}

func (x *transfer) pullRest() {
	for x.pull.Open() {
		x.pull.Pull()
	}
}

func (x *transfer) pushRest() {
	for x.push.Open() {
		x.push.Push()
	}
}

func (x *transfer) arrived() bool {
	return x.pull.Quiet() && x.pull.Finish() && bytes.Equal(x.dst, x.src)
}

// spoil has c copy between processes at an address that neither has.
func spoil(c *Copy) {
	c.view = nil
	c.other.access.allowed.Store(true)
}

func TestCopyIsWholeHoweverItIsShared(t *testing.T) {
	hosts := attachAll(2)
	for _, size := range []int{1, testCut.Help - 1, testCut.Help, testCut.Help + 1, fourPieces - 1, fourPieces, fourPieces + 1, 3001} {
		for pushes := range 14 {
			x := newTransfer(hosts, size)
			if x.pull.Divided() != (size >= testCut.Help) || x.pull.piece > testCut.Piece {
				t.Fatalf("%d bytes are cut into %d pieces of %d", size, x.pull.pieces, x.pull.piece)
			}
			for i := 0; i < pushes && x.push.Open(); i++ {
				x.push.Push()
			}
			x.pullRest()
			x.pushRest()
			if !x.arrived() || x.pull.mine+x.push.mine != x.pull.pieces {
				t.Errorf("%d bytes did not arrive once each after %d pushes", size, pushes)
			}
		}
	}
}

func TestBothSidesCopyAtOnce(t *testing.T) {
	hosts := attachAll(2)
	for range 20 {
		x := newTransfer(hosts, 16*fourPieces)
		var sender sync.WaitGroup
		sender.Go(x.pushRest)
		x.pullRest()
		sender.Wait()
		if !x.arrived() {
			t.Fatal("the message did not arrive")
		}
	}
}

func TestPushFillsTheBackAndWakesReceiver(t *testing.T) {
	x := newTransfer(attachAll(2), fourPieces)
	receiver := asleep(x.hosts[1])
	x.push.Push()
	expectWoken(t, "receiver", receiver, both)
	if last := fourPieces * 3 / 4; x.dst[last-1] != 0 || !bytes.Equal(x.dst[last:], x.src[last:]) {
		t.Error("the first push is not exactly the last piece")
	}
}

func TestCopyIsNotQuietWhilePushIsInFlight(t *testing.T) {
	for name, end := range map[string]func(*transfer){"pulled": (*transfer).pullRest, "stopped": func(x *transfer) { x.pull.Stop() }} {
		x := newTransfer(attachAll(2), fourPieces)
		x.slot.words.taken.Add(1) // the first half of Push
		end(x)
		if x.pull.Quiet() || x.pull.Finish() {
			t.Errorf("%s: it is over while the sender writes", name)
		}
		x.slot.words.pushed.Add(1)
		if !x.pull.Quiet() {
			t.Errorf("%s: it is not quiet after the sender has written", name)
		}
	}
}

func TestStopKeepsSenderOut(t *testing.T) {
	x := newTransfer(attachAll(2), fourPieces)
	x.pull.Pull()
	x.push.Push()
	x.pull.Stop()
	before := bytes.Clone(x.dst)
	x.push.Push()
	if x.pull.Open() || x.push.Open() || !bytes.Equal(x.dst, before) {
		t.Error("the copy goes on")
	}
	if !x.pull.Quiet() || x.pull.Finish() {
		t.Error("the copy is not quiet, or counts as whole")
	}
}

func TestFinishAndAbandonExcludeEachOther(t *testing.T) {
	hosts := attachAll(2)
	x := newTransfer(hosts, fourPieces)
	x.pullRest()
	if !x.slot.Abandon() || x.pull.Finish() {
		t.Error("a copy was finished after it was abandoned")
	}
	x = newTransfer(hosts, fourPieces)
	x.pullRest()
	x.pull.Stop() // too late to matter
	if !x.pull.Finish() || x.slot.Abandon() {
		t.Error("a copy was abandoned after it was finished")
	}
}

func TestFailedPieceSpoilsCopyAndIsRemembered(t *testing.T) {
	for _, side := range []string{"pull", "push"} {
		x := newTransfer(attachAll(2), fourPieces)
		failing := map[string]*Copy{"pull": &x.pull, "push": &x.push}[side]
		spoil(failing)
		x.push.Push()
		x.pullRest()
		if failing.Open() || !x.pull.Quiet() || x.pull.Finish() {
			t.Errorf("after a failed %s the copy is open, not quiet, or whole", side)
		}
		if failing.other.canAccess() {
			t.Errorf("after a failed %s it would try again", side)
		}
	}
}

func TestCopyBetweenProcessesNeedsLeaveAndProof(t *testing.T) {
	src, dst := pattern(fourPieces), sys.Aligned(fourPieces)
	kernelAllows := sys.ReadProcess(os.Getpid(), make([]byte, 1), sys.Address(src)) == nil
	for _, c := range []struct{ enabled, stranger bool }{{false, false}, {true, true}, {true, false}} {
		hosts := attachAll(2)
		hosts[1].singleCopy = c.enabled
		if c.stranger {
			hosts[0].Self.summary.process.token++
		}
		x := newTransfer(hosts, fourPieces)
		x.src, x.dst = src, dst
		begun := x.pull.Begin(hosts[1].Neighbors[0], x.slot, dst, sys.Address(src), nil, testCut)
		if begun != (c.enabled && !c.stranger && kernelAllows) {
			t.Errorf("%+v: Begin returned %v", c, begun)
		}
		if begun {
			x.pullRest()
			if !x.arrived() {
				t.Error("the message did not arrive")
			}
		}
	}
}
