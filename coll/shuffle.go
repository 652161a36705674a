package coll

import (
	"context"
	"fmt"
	"slices"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Shuffle sends each element of src to rank to(element), and appends what arrives to dst:
// by source rank, and then in the source's order. It calls to once for each element, in
// order, and [comm.NoRank] drops the element. Elements and cost are as for [Exchange].
//
// Dst may be src[:0]:
//
//	particles, err = coll.Shuffle(ctx, world, particles[:0], particles, owner)
//
// With an error it returns dst as it was given. If to gives a rank that c lacks, that is
// [comm.ErrInvalid] and breaks c: the call fails on all ranks, and none has written to dst or src.
// After another error, such as a rank's death, dst's spare capacity may have been written, and so src if that lies there.
//
// It sorts into a copy of src. Later calls of about that size use the memory again, and
// without them the garbage collector frees it.
func Shuffle[T any](ctx context.Context, c *comm.Comm, dst, src []T, to func(T) int) ([]T, error) {
	var result []T
	call := typed.Call{Kind: shuffleKind, Type: datatype.Of[T](), Count: collective.NoCount}
	err := call.Run(ctx, c, func(x *collective.Context) (err error) {
		if to == nil {
			return typed.Invalid("to is nil")
		}
		b := takeBuckets[T](call.Type, x.Size(), len(src))
		if i, rank := b.fill(src, to); i < len(src) {
			return x.Comm().Group().BadRank(fmt.Sprintf("to(src[%d]) =", i), rank)
		}
		if travelsAsBytes(call.Type) {
			result, err = shufflePlain(ctx, x, dst, b)
		} else {
			result, err = shufflePacked(ctx, x, dst, b)
		}
		if err == nil { // otherwise sends may be reading them until the collective has ended
			b.release()
		}
		return err
	})
	if err != nil {
		return dst, err
	}
	return result, nil
}

// shufflePlain receives straight into dst, once every rank is known to have sorted its elements.
func shufflePlain[T any](ctx context.Context, x *collective.Context, dst []T, b *buckets[T]) ([]T, error) {
	e, err := beginPlain(ctx, x, b.filled())
	if err != nil {
		return nil, err
	}
	offsets := b.offsets
	clear(offsets)
	for from, length := range e.Arrivals {
		offsets[from] = length
	}
	total := 0
	for from, length := range offsets {
		offsets[from], total = total, total+length
	}
	had, count := len(dst), total/b.element.Size
	dst = slices.Grow(dst, count)[:had+count]
	room := sys.Bytes(dst[had:])
	return dst, e.Finish(ctx, func(from, length int) []byte { return room[offsets[from]:][:length] })
}

func shufflePacked[T any](ctx context.Context, x *collective.Context, dst []T, b *buckets[T]) ([]T, error) {
	in := map[int][]T{}
	if err := exchangePacked(ctx, x, in, b.filled(), func(rank int) []T { return b.byRank[rank] }); err != nil {
		return nil, err
	}
	for from := range x.Size() {
		dst = append(dst, in[from]...)
	}
	return dst, nil
}
