package engine

import (
	"fmt"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/ring"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// FuzzFrames hands a rank, with a send and a receive pending, two frames from a
// neighbor. Whatever they hold, it must neither panic nor write past its buffer.
func FuzzFrames(f *testing.F) {
	const job, room = 7, 16
	info := datatype.Of[byte]()
	offer := head{envelope: envelope{group: job, typeID: info.ID, source: 1, kind: frameOffer}, transfer: 1, elements: room, size: room}
	for kind := range frameKinds {
		h := offer
		h.kind = kind
		f.Add(slices.Clone(offer.bytes()), slices.Clone(h.bytes()), make([]byte, room+1))
		f.Add(slices.Clone(h.bytes()), slices.Clone(offer.bytes()), []byte{})
	}
	f.Fuzz(func(t *testing.T, first, second, body []byte) {
		sizes := DefaultSizes
		sizes.LaneBytes, sizes.StageSlot = 16<<10, 256
		g, err := New(Config{
			Job: job, Host: []int{0, 0}, Sizes: sizes, Timing: DefaultTiming, Narrator: plainNarrator{}, Goroutines: true, LinkTimeout: time.Millisecond,
			Segment: sys.Aligned(hostmem.Size(2, sizes.LaneBytes)), Annex: new(annex.Heap),
		})
		if err != nil {
			t.Fatal(err)
		}
		defer g.Close()
		memory := make([]byte, 2*room)
		g.Irecv(memory[:room], room, info, 1, AnyTag)
		g.Isend(make([]byte, 1<<16), 1<<16, info, 1, 0)

		e := g.engine
		e.mu.Lock()
		defer e.mu.Unlock()
		for i, raw := range [][]byte{first, second} {
			var h head
			if h.parse(raw) == nil {
				_ = e.handleLocked(g.members[1], &h, body[:i*len(body)]) // an error is a fine answer
				e.progressLocked(nil)
				e.moveLocked()
			}
		}
		if slices.Max(memory[room:]) != 0 {
			t.Error("wrote past the receive's buffer")
		}
	})
}

func TestFramesHaveTheirDocumentedSizes(t *testing.T) {
	if unsafe.Sizeof(envelope{}) != envelopeSize || unsafe.Sizeof(Signature{}) != signatureSize || unsafe.Sizeof(noticeHead{}) != noticeHeadSize {
		t.Error("a size on the wire has changed")
	}
	if unsafe.Sizeof(head{}) > ring.MaxHead || unsafe.Sizeof(message{}) > messageOverhead {
		t.Error("a structure has outgrown its place")
	}
}

// plainNarrator stands in for package collective.
type plainNarrator struct{}

func (plainNarrator) Name(c Call) string     { return fmt.Sprint(c) }
func (plainNarrator) Describe(c Call) string { return fmt.Sprint(c) }

func (plainNarrator) Explain(d Disagreement) error { return fault.New(fault.ErrMismatch, "%+v", d) }
