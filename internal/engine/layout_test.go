package engine

import (
	"testing"
	"unsafe"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/shm"
)

func TestSharedStructuresHaveTheirDocumentedSizes(t *testing.T) {
	for _, s := range []struct {
		name       string
		size, want uintptr
	}{
		{"envelope", unsafe.Sizeof(envelope{}), envelopeSize},
		{"Call", unsafe.Sizeof(Call{}), callSize},
		{"post", unsafe.Sizeof(post{}), lineSize},
		{"seat", unsafe.Sizeof(seat{}), seatSize},
		{"transferSlot", unsafe.Sizeof(transferSlot{}), lineSize},
	} {
		if s.size != s.want {
			t.Errorf("%s takes %d bytes, not %d", s.name, s.size, s.want)
		}
	}
	if unsafe.Sizeof(head{}) > shm.MaxHead || unsafe.Sizeof(rankBlock{}) > rankBlockSize || unsafe.Sizeof(hostBlock{}) > hostBlockSize {
		t.Error("a structure has outgrown its place")
	}
}

func TestSegmentGrowsWithRanksNotTheirSquare(t *testing.T) {
	for ranks := 1; ranks <= job.MaxRanksPerHost; ranks++ {
		if each := SegmentSize(ranks, DefaultSizes) / ranks; each >= 2<<20 {
			t.Fatalf("%d ranks take %d bytes each", ranks, each)
		}
		if body := newLayout(ranks, DefaultSizes).shape.MaxBody(); body < 4<<10 {
			t.Fatalf("with %d ranks a lane cannot hold a 4 KiB message", ranks)
		}
	}
}
