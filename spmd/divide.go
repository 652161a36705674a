package spmd

import (
	"fmt"
	"iter"
)

// A Method is a way to deal jobs to ranks. Under each of them, shares differ in
// length by one at most, and with no more jobs than ranks, rank k gets job k.
type Method int

const (
	Block  Method = iota // consecutive jobs; the last ranks take the extras
	Block0               // consecutive jobs; the first ranks take the extras
	Cycle                // one job to each rank in turn
)

// A Share is the jobs Start, Start+Step, and so on, Len of them in all.
// Under Block and Block0, jobs[s.Start:][:s.Len] is valid even if Len is 0.
type Share struct{ Start, Step, Len int }

// Divide returns rank's share of the jobs 0 to n-1, dealt among size ranks. It
// does not communicate. It panics if n is negative, if rank is not from 0 to
// size-1, or if m is unknown.
func Divide(n, size, rank int, m Method) Share {
	if n < 0 || rank < 0 || rank >= size || m < Block || m > Cycle {
		panic(fmt.Sprintf("spmd.Divide: no share of %d jobs for rank %d of %d by method %d", n, rank, size, m))
	}
	each, extras := n/size, n%size
	firstLong := 0 // the first of the ranks that take an extra job
	if m == Block && each > 0 {
		firstLong = size - extras
	}
	share := Share{Start: rank*each + min(max(rank-firstLong, 0), extras), Step: 1, Len: each}
	if firstLong <= rank && rank < firstLong+extras {
		share.Len++
	}
	if m == Cycle {
		share.Start, share.Step = rank, size
	}
	return share
}

// All yields the jobs of s in increasing order.
func (s Share) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range s.Len {
			if !yield(s.Start + i*s.Step) {
				return
			}
		}
	}
}
