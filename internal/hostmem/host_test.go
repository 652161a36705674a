package hostmem

import (
	"bytes"
	"errors"
	"testing"

	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// attachAll returns each rank's view of one segment.
func attachAll(ranks int) []*Host {
	const laneBytes = 16 << 10
	config := Config{Size: ranks, Segment: sys.Aligned(Size(ranks, laneBytes)), Annex: new(annex.Heap), LaneBytes: laneBytes}
	hosts := make([]*Host, ranks)
	for rank := range hosts {
		config.Rank = rank
		hosts[rank] = Attach(config)
	}
	return hosts
}

// pattern returns bytes that are never zero, and do not repeat at any power of two.
func pattern(size int) []byte {
	data := sys.Aligned(size)
	for i := range data {
		data[i] = byte(i%251 + 1)
	}
	return data
}

type unmappable struct{ annex.Store }

func (unmappable) Map(int64, int) ([]byte, error) { return nil, errors.New("no address space") }

func TestNeighborsSeeAllocatedMemory(t *testing.T) {
	hosts := attachAll(3)
	owner := hosts[0]
	memory, err := owner.Alloc(1000)
	if err != nil {
		t.Fatal(err)
	}
	copy(memory, pattern(1000))
	part, address := memory[100:300], sys.Address(memory[100:])
	if !owner.Viewable(part) || owner.Viewable(pattern(10)) {
		t.Error("Viewable does not tell the annex from the heap")
	}
	if !bytes.Equal(hosts[1].Neighbors[0].View(address, len(part)), part) {
		t.Error("View shows other bytes")
	}

	hosts[2].Annex = unmappable{hosts[2].Annex}
	if hosts[2].Neighbors[0].View(address, len(part)) != nil {
		t.Error("View returned what it could not map")
	}
	if data, err := hosts[2].Neighbors[0].Fetch(address, len(part)); err != nil || !bytes.Equal(data, part) {
		t.Errorf("Fetch returned other bytes, and %v", err)
	}
	if !owner.Free(memory) || owner.Free(memory) {
		t.Error("Free does not succeed exactly once")
	}
}
