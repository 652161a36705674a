package hostmem

import (
	"testing"

	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
)

func TestReturnedRangeIsClaimedOnceInItsClass(t *testing.T) {
	const size = annex.Granule
	hosts := attachAll(2)
	expect := func(rank, class int, want int64) {
		t.Helper()
		if got, _ := hosts[rank].ClaimRange(class, class*size); got != want {
			t.Errorf("rank %d claimed offset %d of class %d, want %d", rank, got, class, want)
		}
	}
	expect(0, 1, 0)
	expect(1, 1, size)
	hosts[1].ReturnRange(1, 0)
	expect(0, 2, 2*size)
	expect(0, 1, 0)
	expect(1, 1, 4*size)
}

func TestNoRangeIsLostWhenTheSegmentsListIsFull(t *testing.T) {
	const size, count = annex.Granule, 2*sharedSpares + 5
	hosts := attachAll(2)
	free := map[int64]bool{}
	for range count {
		offset, _ := hosts[0].ClaimRange(1, size)
		free[offset] = true
	}
	for offset := range free {
		hosts[0].ReturnRange(1, offset)
	}
	for i := range count {
		if i > 0 && i%sharedSpares == 0 {
			hosts[0].ListSpareRanges()
		}
		offset, _ := hosts[1].ClaimRange(1, size)
		if !free[offset] {
			t.Fatalf("claim %d got offset %d, which is not a returned range", i, offset)
		}
		delete(free, offset)
	}
	hosts[0].ListSpareRanges()
	if got, _ := hosts[1].ClaimRange(1, size); got != count*size {
		t.Errorf("with none free, claimed offset %d", got)
	}
}
