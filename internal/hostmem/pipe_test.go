package hostmem

import (
	"bytes"
	"slices"
	"testing"
)

// takeAll gives every free buffer to a neighbor, and returns their numbers.
func takeAll(p *Pipe, to *Neighbor) (numbers []int) {
	for number := p.NextFree(); number != 0 && len(numbers) <= pipeBuffers; number = p.NextFree() {
		p.Take(number, to)
		numbers = append(numbers, number)
	}
	return numbers
}

func TestReceiverSeesEachPipeBufferOfEachSender(t *testing.T) {
	hosts := attachAll(3)
	size := hosts[0].Pipe.BufferSize()
	data := func(rank, number int) []byte { return bytes.Repeat([]byte{byte(rank*pipeBuffers + number)}, size) }
	for rank, h := range hosts {
		for range pipeBuffers {
			number := h.Pipe.NextFree()
			copy(h.Pipe.Take(number, h.Neighbors[1]), data(rank, number))
		}
		if number := h.Pipe.NextFree(); number != 0 {
			t.Errorf("buffer %d of rank %d is free, though all were taken", number, rank)
		}
	}
	for rank, n := range hosts[1].Neighbors {
		for number := 1; number <= pipeBuffers; number++ {
			if got := n.PipeBuffer(number); !bytes.Equal(got, data(rank, number)) || cap(got) != size {
				t.Errorf("buffer %d of rank %d overlaps another", number, rank)
			}
		}
		if n.PipeBuffer(-1) != nil || n.PipeBuffer(0) != nil || n.PipeBuffer(pipeBuffers+1) != nil {
			t.Errorf("rank %d has a buffer whose number is out of range", rank)
		}
	}
}

func TestReturnFreesJustThatPipeBufferAndWakesSender(t *testing.T) {
	hosts := attachAll(2)
	pipe, to, from := &hosts[0].Pipe, hosts[0].Neighbors[1], hosts[1].Neighbors[0]
	takeAll(pipe, to)
	for i := range 3 * pipeBuffers {
		number, sender := i*3%pipeBuffers+1, asleep(hosts[0])
		from.ReturnPipeBuffer(number)
		expectWoken(t, "sender", sender, both)
		if free := takeAll(pipe, to); len(free) != 1 || free[0] != number {
			t.Fatalf("returning buffer %d freed %v", number, free)
		}
	}
}

func TestPipeStarvesOnlyANeighborThatHoldsNoneOfAFullPipe(t *testing.T) {
	hosts := attachAll(4)
	pipe, n := &hosts[0].Pipe, hosts[0].Neighbors
	expect := func(when string, want [3]bool) {
		t.Helper()
		if got := [3]bool{pipe.Starves(n[1]), pipe.Starves(n[2]), pipe.Starves(n[3])}; got != want {
			t.Errorf("%s, Starves is %v for ranks 1 to 3, want %v", when, got, want)
		}
	}
	first := pipe.NextFree()
	pipe.Take(first, n[1])
	expect("with buffers free", [3]bool{})
	takeAll(pipe, n[2])
	expect("with ranks 1 and 2 holding all", [3]bool{false, false, true})
	hosts[1].Neighbors[0].ReturnPipeBuffer(first)
	expect("with one returned", [3]bool{})
	takeAll(pipe, n[2])
	expect("with rank 2 holding all", [3]bool{true, false, true})
}

func TestReclaimFreesOnlyWhatThatNeighborHeld(t *testing.T) {
	hosts := attachAll(3)
	pipe, gone, other := &hosts[0].Pipe, hosts[0].Neighbors[1], hosts[0].Neighbors[2]
	kept := pipe.NextFree()
	pipe.Take(kept, other)
	held := takeAll(pipe, gone)
	hosts[1].Neighbors[0].ReturnPipeBuffer(held[0])
	pipe.Reclaim(gone)
	if free := takeAll(pipe, other); !slices.Equal(free, held) {
		t.Fatalf("buffers %v are free, want %v", free, held)
	}
	pipe.Reclaim(gone)
	if number := pipe.NextFree(); number != 0 {
		t.Fatalf("reclaiming again freed buffer %d", number)
	}
	for number := 1; number <= pipeBuffers; number++ {
		hosts[2].Neighbors[0].ReturnPipeBuffer(number)
	}
	if free := takeAll(pipe, other); len(free) != pipeBuffers {
		t.Errorf("only buffers %v came back from their next holder", free)
	}
}
