package annex

import (
	"math/bits"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// A span is part of an extent, or heap memory if extent is onHeap.
type span struct {
	extent int
	offset int64
	memory []byte // its capacity runs to the end of the extent
}

const onHeap = -1

func (s span) start() uintptr { return sys.Address(s.memory) }
func (s span) end() uintptr   { return s.start() + uintptr(len(s.memory)) }

// freeSpans holds the unused parts of the extents, with neighbours always merged.
// Each method takes constant time, however many spans there are.
type freeSpans struct {
	// bins[k] holds the spans whose size is k bits long, in any order.
	bins           [bits.UintSize][]*freeSpan
	byStart, byEnd map[uintptr]*freeSpan
}

type freeSpan struct {
	span
	index int // in its bin
}

func newFreeSpans() freeSpans {
	return freeSpans{byStart: map[uintptr]*freeSpan{}, byEnd: map[uintptr]*freeSpan{}}
}

func binOf(size int) int { return bits.Len(uint(size)) }

// take removes size bytes and returns them. It looks at only the last span of each
// bin, so it may miss one that fits, but never one of twice the size or more. That
// costs address space only, since a free span has no memory behind it.
func (f *freeSpans) take(size int) (span, bool) {
	for _, bin := range f.bins[binOf(size):] {
		if len(bin) == 0 || len(bin[len(bin)-1].memory) < size {
			continue
		}
		found := bin[len(bin)-1]
		f.remove(found)
		if len(found.memory) > size {
			f.insert(span{found.extent, found.offset + int64(size), found.memory[size:]})
		}
		return span{found.extent, found.offset, found.memory[:size]}, true
	}
	return span{}, false
}

// add merges s with its free neighbours. Extents that happen to touch stay apart.
func (f *freeSpans) add(s span) {
	if before := f.byEnd[s.start()]; before != nil && before.extent == s.extent {
		f.remove(before)
		s = span{s.extent, before.offset, before.memory[:len(before.memory)+len(s.memory)]}
	}
	if after := f.byStart[s.end()]; after != nil && after.extent == s.extent {
		f.remove(after)
		s.memory = s.memory[:len(s.memory)+len(after.memory)]
	}
	f.insert(s)
}

func (f *freeSpans) insert(s span) {
	bin := &f.bins[binOf(len(s.memory))]
	entry := &freeSpan{span: s, index: len(*bin)}
	*bin = append(*bin, entry)
	f.byStart[s.start()] = entry
	f.byEnd[s.end()] = entry
}

// remove fills the entry's place in its bin with the bin's last.
func (f *freeSpans) remove(entry *freeSpan) {
	bin := &f.bins[binOf(len(entry.memory))]
	last := (*bin)[len(*bin)-1]
	last.index = entry.index
	(*bin)[last.index] = last
	*bin = (*bin)[:len(*bin)-1]
	delete(f.byStart, entry.start())
	delete(f.byEnd, entry.end())
}
