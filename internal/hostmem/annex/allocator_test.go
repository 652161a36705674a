package annex

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// A peer sees an allocator's buffers as another rank would.
type peer struct {
	Window
	store     Store
	Directory *Directory
}

func (p *peer) View(address uintptr, size int) []byte {
	return p.Window.View(p.store, p.Directory, address, size)
}

func newAllocator(store Store) (*Allocator, *peer) {
	var end int64
	directory := new(Directory)
	claim := func(size int) int64 {
		end += int64(size)
		return end - int64(size)
	}
	return NewAllocator(store, directory, claim), &peer{store: store, Directory: directory}
}

func TestBuffersAreZeroApartAndVisible(t *testing.T) {
	a, window := newAllocator(new(Heap))
	r := rand.New(rand.NewPCG(1, 1))
	var live [24][]byte
	for range 600 {
		i := r.IntN(len(live))
		if b := live[i]; b != nil {
			if bytes.Count(window.View(sys.Address(b), len(b)), []byte{byte(i + 1)}) != len(b) {
				t.Fatalf("a peer does not see what buffer %d holds", i)
			}
			if !a.Free(sys.Address(b)) || a.Free(sys.Address(b)) {
				t.Fatal("Free must work exactly once")
			}
		}
		b := mustAlloc(a, 1+r.IntN(1<<20))
		if bytes.Count(b, []byte{0}) != len(b) {
			t.Fatal("a new buffer is not zero")
		}
		live[i] = append(b[:0], bytes.Repeat([]byte{byte(i + 1)}, len(b))...)
	}
	for _, b := range live {
		a.Free(sys.Address(b))
	}
	if extents := int(window.Directory.count.Load()); len(a.free.byStart) != extents {
		t.Errorf("%d extents ended as %d free spans", extents, len(a.free.byStart))
	}
}

type fullStore struct{ Heap }

func (*fullStore) Reserve(int64, int) error { return errors.New("no room") }

func TestHeapStandsInWhenThereIsNoRoom(t *testing.T) {
	a, window := newAllocator(new(fullStore))
	b := mustAlloc(a, 100)
	if len(b) != 100 || window.View(sys.Address(b), 100) != nil || !a.Free(sys.Address(b)) {
		t.Error("want a private buffer that can be freed")
	}
}

func TestFreedSpaceIsUsedAgain(t *testing.T) {
	a, _ := newAllocator(new(Heap))
	for range 10 {
		for _, size := range []int{5 << 20, 1, 3 << 20} {
			a.Free(sys.Address(mustAlloc(a, size)))
		}
	}
	if a.total != 5<<20 {
		t.Errorf("the extents have grown to %d bytes", a.total)
	}
}

// shortStore stands for other ranks taking the memory after the first check.
type shortStore struct{ Heap }

func (*shortStore) Reserve(int64, int) error { return new(sys.MemoryError) }

func TestHeapDoesNotStandInWhenMemoryIsShort(t *testing.T) {
	short, _ := newAllocator(new(shortStore))
	if _, err := short.Alloc(100); err == nil {
		t.Error("the shortage was not reported")
	}
	full, _ := newAllocator(new(fullStore))
	if b, err := full.Alloc(100); len(b) != 100 {
		t.Errorf("with only the annex full: %v", err)
	}
}

func mustAlloc(a *Allocator, size int) []byte {
	memory, err := a.Alloc(size)
	if err != nil {
		panic(err)
	}
	return memory
}
