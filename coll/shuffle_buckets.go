package coll

import (
	"math/bits"
	"sync"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective/levels"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// buckets are a Shuffle's scratch memory. With one for each rank, the elements
// are sorted in one pass, and need no counting first.
type buckets[T any] struct {
	bucketClass
	pool    *sync.Pool
	byRank  [][]T
	parts   []levels.Part
	offsets []int // by source rank
}

// A bucketClass is the calls that share scratch memory. Short calls are apart from
// long ones, or they would keep the memory of one long call in use for ever.
type bucketClass struct {
	element *datatype.Info
	ranks   int
	limit   int // a power of two above len(src)
}

const (
	leastBucketLimit = 1024
	// Buckets that have each been the fullest in turn are dropped, once they have room for this many limits.
	mostBucketSlack = 4
)

// bucketPools has a *sync.Pool of empty *buckets for each bucketClass.
var bucketPools sync.Map

// takeBuckets returns empty buckets for n elements.
func takeBuckets[T any](element *datatype.Info, ranks, n int) *buckets[T] {
	class := bucketClass{element, ranks, max(1<<bits.Len(uint(n)), leastBucketLimit)}
	found, ok := bucketPools.Load(class)
	if !ok {
		found, _ = bucketPools.LoadOrStore(class, new(sync.Pool))
	}
	pool := found.(*sync.Pool)
	if b, ok := pool.Get().(*buckets[T]); ok {
		return b
	}
	b := &buckets[T]{bucketClass: class, pool: pool, byRank: make([][]T, ranks), offsets: make([]int, ranks)}
	for rank := range b.byRank {
		b.byRank[rank] = make([]T, 0, (n+n/8)/ranks) // an even spread need not grow
	}
	return b
}

// fill adds each element to its rank's bucket. It returns len(src), or else
// the index of the first whose rank has no bucket, and that rank.
func (b *buckets[T]) fill(src []T, to func(T) int) (index, rank int) {
	byRank := b.byRank
	for i := range src {
		if rank := to(src[i]); uint(rank) < uint(len(byRank)) {
			bucket := &byRank[rank]
			*bucket = append(*bucket, src[i])
		} else if rank != comm.NoRank {
			return i, rank
		}
	}
	return len(src), 0
}

// filled returns a part for each bucket that is not empty.
func (b *buckets[T]) filled() []levels.Part {
	for rank, bucket := range b.byRank {
		if len(bucket) > 0 {
			b.parts = append(b.parts, levels.Part{Rank: rank, Data: sys.Bytes(bucket)})
		}
	}
	return b.parts
}

// release empties the buckets, and offers them to later calls.
func (b *buckets[T]) release() {
	room := 0
	for rank, bucket := range b.byRank {
		if !b.element.Plain {
			clear(bucket) // what the elements point to is the caller's
		}
		b.byRank[rank], room = bucket[:0], room+cap(bucket)
	}
	clear(b.parts)
	b.parts = b.parts[:0]
	if room <= mostBucketSlack*b.limit {
		b.pool.Put(b)
	}
}
