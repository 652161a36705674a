package board

import (
	"testing"
	"unsafe"

	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/job"
)

func TestSharedStructuresFitTheirPlaces(t *testing.T) {
	if size := unsafe.Sizeof(post{}); size != hostmem.LineSize {
		t.Errorf("a post takes %d bytes, not a line", size)
	}
	if size := unsafe.Sizeof(frame.Signature{}); size != signatureSize {
		t.Errorf("a signature takes %d bytes, not %d", size, signatureSize)
	}
	if size := unsafe.Sizeof(hostmem.RankSet{}); size != sleepersSize {
		t.Errorf("the sleepers take %d bytes, not %d", size, sleepersSize)
	}
	if size := unsafe.Sizeof(header{}); size > hostmem.LineSize {
		t.Errorf("the header takes %d bytes, more than a line", size)
	}
}

func TestScatteredOrderIsAPermutation(t *testing.T) {
	for _, depth := range []uint64{depth, channelDepth} {
		s := seat{posts: make([]post, depth)}
		seen := map[*post]bool{}
		for step := range depth {
			seen[s.post(step)] = true
			if s.post(step) != s.post(step+depth) || s.post(step) != s.post(step+depth<<32) {
				t.Errorf("step %d and a later one of its turn have different places", step)
			}
		}
		if len(seen) != len(s.posts) {
			t.Errorf("%d steps in a row use %d places", depth, len(seen))
		}
	}
}

func TestEveryBoardFitsARangeOfItsClass(t *testing.T) {
	if size := Size(1, testRoom); size != 0 {
		t.Errorf("one member has a board of %d bytes", size)
	}
	for members := 2; members <= job.MaxRanksPerHost; members++ {
		class, size := rangeClass(members), Size(members, testRoom)
		if class >= hostmem.RangeClasses || size > Size(1<<class, testRoom) || size%annex.Granule != 0 {
			t.Fatalf("%d members have %d bytes, in class %d", members, size, class)
		}
	}
}
