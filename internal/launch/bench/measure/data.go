package measure

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/shmcomm/shmcomm/comm"
)

const (
	wordSize = 8
	slack    = alignment + wordSize // room to align a buffer, and to complete its last word

	// Odd numbers with bits all over, so that every byte of the data varies.
	seedFactor = 0x9e3779b97f4a7c15
	wordStep   = 0xd1342543de82ef95
)

// acquireBuffers leaves src full of data and dst zeroed, with every page touched.
func (t *trial) acquireBuffers() error {
	srcLen, dstLen := t.op.lengths(t.Bytes, t.size)
	if t.Alloc {
		var srcErr, dstErr error
		t.srcMemory, srcErr = comm.Alloc[byte](t.world, srcLen+slack)
		t.dstMemory, dstErr = comm.Alloc[byte](t.world, dstLen+slack)
		if err := errors.Join(srcErr, dstErr); err != nil {
			return err
		}
	} else {
		t.srcMemory, t.dstMemory = grow(&t.heapSrc, srcLen+slack), grow(&t.heapDst, dstLen+slack)
	}
	t.cutBuffers(srcLen, dstLen)
	runtime.GC() // or the benchmark's own garbage would be collected while it times
	return nil
}

// cutBuffers makes every view of the trial's memory, and fills it.
func (t *trial) cutBuffers(srcLen, dstLen int) {
	t.src, t.dst = aligned(t.srcMemory)[:srcLen], aligned(t.dstMemory)[:dstLen]
	t.srcFloats, t.dstFloats = words[float64](t.src), words[float64](t.dst)
	if t.op.wideSrc {
		t.srcBlocks = t.blocks(t.src)
	}
	if t.op.wideDst {
		t.dstBlocks = t.blocks(t.dst)
	}
	t.rewrite()
	clear(t.dst)
}

func grow(buf *[]byte, n int) []byte {
	if len(*buf) < n {
		*buf = make([]byte, n)
	}
	return *buf
}

func (t *trial) releaseBuffers() error {
	if !t.Alloc {
		return nil
	}
	return errors.Join(comm.Free(t.world, t.srcMemory), comm.Free(t.world, t.dstMemory))
}

// seed decides all of a rank's data since the last rewrite.
func (t *trial) seed(rank int) uint64 { return t.stamp*257 + uint64(rank) }

// rewrite fills src with new data. It uses plain 8-byte stores, as the C twin
// does: copy and memcpy bypass the cache from different sizes up.
func (t *trial) rewrite() {
	t.stamp++
	if t.op.rewrite != nil {
		t.op.rewrite(t)
		return
	}
	if t.cube != nil {
		t.cube.rewrite(t.seed(t.self))
		return
	}
	if t.op.sums {
		// Whole numbers, so that a sum is exact in any order.
		floats, first := t.srcFloats, int64(t.seed(t.self))
		for i := range floats {
			floats[i] = float64(first + int64(i))
		}
		return
	}
	data, word := words[uint64](t.src), t.seed(t.self)*seedFactor
	for i := range data {
		data[i] = word
		word += wordStep
	}
}

// checkCopy verifies that got is the given block of a rank's src.
func (t *trial) checkCopy(got []byte, rank, block int) error {
	first := t.seed(rank) * seedFactor
	for i, b := range got {
		at := uint64(block*t.Bytes + i)
		if want := byte((first + at/wordSize*wordStep) >> (at % wordSize * 8)); b != want {
			return fmt.Errorf("wrong result: byte %d from rank %d is %#02x, not %#02x", i, rank, b, want)
		}
	}
	return nil
}

// checkGathered verifies that dst holds the given block of every rank's src.
func (t *trial) checkGathered(block int) error {
	for rank, got := range t.dstBlocks {
		if err := t.checkCopy(got, rank, block); err != nil {
			return err
		}
	}
	return nil
}

// checkSum verifies that dst is the sum of the given block over the first ranks.
func (t *trial) checkSum(ranks, block int) error {
	first := int64(ranks * block * len(t.dstFloats))
	for rank := range ranks {
		first += int64(t.seed(rank))
	}
	for i, got := range t.dstFloats {
		if want := float64(first + int64(ranks*i)); got != want {
			return fmt.Errorf("wrong result: element %d is %v, not %v", i, got, want)
		}
	}
	return nil
}

// blocks cuts buf into one block a rank.
func (t *trial) blocks(buf []byte) [][]byte {
	blocks := make([][]byte, t.size)
	for rank := range blocks {
		blocks[rank] = buf[rank*t.Bytes:][:t.Bytes]
	}
	return blocks
}
