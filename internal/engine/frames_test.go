package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/progress"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// FuzzFrames hands a rank, with a send and a receive pending, two frames from a
// neighbor. Whatever they hold, it must neither panic nor write past its buffer.
func FuzzFrames(f *testing.F) {
	const job, room = 7, 16
	rts := frame.Head{Envelope: frame.Envelope{Group: job, Type: datatype.Of[byte]().ID, Source: 1, Kind: frame.RTS}, ID: 1, Elements: room, Size: room}
	for kind := range frame.Kinds {
		for slot := range uint32(2) {
			h := rts
			h.Kind, h.Slot = kind, slot
			f.Add(slices.Clone(rts.Bytes()), slices.Clone(h.Bytes()), pattern(room+1, 1))
			f.Add(slices.Clone(h.Bytes()), slices.Clone(rts.Bytes()), []byte{})
		}
	}
	f.Fuzz(func(t *testing.T, first, second, body []byte) {
		limitHang(t)
		sizes := engine.DefaultSizes
		sizes.LaneBytes = 16 << 10
		r := startRank(t, engine.Config{
			Job: job, Host: []int{0, 0}, Sizes: sizes, Timing: progress.DefaultTiming, Goroutines: true, LinkTimeout: time.Millisecond,
			Segment: sys.Aligned(hostmem.Size(2, sizes.LaneBytes)), Annex: new(annex.Heap),
		})
		memory := make([]byte, 2*room)
		r.Irecv(message(memory[:room], 1, engine.AnyTag))
		r.isend(pipedSize, 1, 0)
		r.locked(func() {
			for i, raw := range [][]byte{first, second} {
				var h frame.Head
				if copy(sys.BytesOf(&h), raw); h.Valid(len(raw)) {
					_ = r.Engine.InjectLocked(r.Members[1], &h, body[:i*len(body)]) // an error is a fine answer
					r.Engine.GlanceLocked()
				}
			}
		})
		r.Close()
		if slices.Max(memory[room:]) != 0 {
			t.Error("wrote past the receive's buffer")
		}
	})
}
