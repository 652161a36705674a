package hostmem

import (
	"testing"
	"unsafe"

	"github.com/shmcomm/shmcomm/internal/job"
)

func TestSharedStructuresFitTheirPlaces(t *testing.T) {
	for _, s := range []struct {
		name       string
		size, room uintptr
	}{
		{"hostBlock", unsafe.Sizeof(hostBlock{}), hostBlockSize},
		{"summary", unsafe.Sizeof(summary{}), summarySize},
		{"rankBlock", unsafe.Sizeof(rankBlock{}), rankBlockSize},
		{"laneLock", unsafe.Sizeof(laneLock{}), laneLockSize},
	} {
		if s.size > s.room {
			t.Errorf("%s takes %d bytes, and has %d", s.name, s.size, s.room)
		}
	}
	if size := unsafe.Sizeof(slotWords{}); size != LineSize {
		t.Errorf("a slot takes %d bytes, not a line", size)
	}
}

func TestEveryLaneHoldsAPromisedMessage(t *testing.T) {
	for ranks := 1; ranks <= job.MaxRanksPerHost; ranks++ {
		if body := newLayout(ranks, 512<<10).shape.MaxBody(); body < 4<<10 {
			t.Fatalf("with %d ranks a lane cannot hold a 4 KiB message", ranks)
		}
	}
}
