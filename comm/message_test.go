package comm_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/engine"
)

// thresholds lists the sizes within a byte of where a transport changes its ways.
func thresholds(s engine.Sizes) (sizes []int) {
	edges := []int{1, 24, 88, s.EagerLocal, s.EagerRemote, s.Chunk, 2 * s.Chunk, s.Piece, 2 * s.Piece, 4 * s.Piece}
	for share := s.LaneBytes / 256; share <= s.LaneBytes; share *= 2 {
		edges = append(edges, share) // a lane, and what fits one
	}
	for _, edge := range edges {
		sizes = append(sizes, edge-1, edge, edge+1)
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

func TestSizesAroundEveryThreshold(t *testing.T) {
	everywhere(t, func(r *rank) {
		sizes := thresholds(r.sizes)
		if work(10) < 10 {
			sizes = slices.DeleteFunc(sizes, func(size int) bool { return size > r.large() })
		}
		in, out := r.buffer(slices.Max(sizes)+1), r.buffer(slices.Max(sizes))
		for tag, size := range sizes {
			for _, route := range [][2]int{{r.previous(), r.next()}, {r.id, r.id}} {
				from, to := route[0], route[1]
				status := must(comm.Sendrecv(r.ctx, r.c, in, from, fill(out[:size], tag<<8+r.id), to, tag))
				equal(status, comm.Status{Source: from, Tag: tag, Count: size})
				verify(in[:size], tag<<8+from)
				untouched(in[size : size+1])
			}
		}
	})
}

func TestSoakOfRandomSizesKeepsOrder(t *testing.T) {
	everywhere(t, func(r *rank) {
		const window = 4
		count := work(300) * window
		sizeOf := func(source, n int) int {
			random := rand.New(rand.NewPCG(uint64(source), uint64(n)))
			return random.IntN(r.large()>>random.IntN(16) + 1)
		}
		if r.id == 0 {
			var seen [3]int
			dst := r.buffer(r.large())
			for range 2 * count {
				s := must(comm.Recv(r.ctx, r.c, dst, comm.AnySource, comm.AnyTag))
				n := seen[s.Source]
				equal(s, comm.Status{Source: s.Source, Tag: n % 5, Count: sizeOf(s.Source, n)})
				verify(dst[:s.Count], n<<2+s.Source)
				seen[s.Source]++
			}
			return
		}
		var sends [window]comm.Request
		src := r.buffer(window * r.large())
		for n := range count {
			i := n % window
			ok(comm.WaitAll(r.ctx, sends[i]))
			sends[i] = comm.Isend(r.c, fill(src[i*r.large():][:sizeOf(r.id, n)], n<<2+r.id), 0, n%5)
		}
		ok(comm.WaitAll(r.ctx, sends[:]...))
	})
}

// The model is a list searched from the front. Queues are long enough to be indexed.
func TestMatchingFollowsTheModel(t *testing.T) {
	everywhere(t, func(r *rank) {
		const each, tags = 60, 7
		random := rand.New(rand.NewPCG(1, 2))
		for _, postFirst := range []bool{false, true} {
			var sent []comm.Status // Count is the message's number
			for n := range 2 * each {
				sent = append(sent, comm.Status{Source: 1 + n/each, Tag: random.IntN(tags), Count: n})
			}
			var wanted []comm.Status
			var takes []int
			for left := slices.Clone(sent); len(left) > 0; {
				want := left[random.IntN(len(left))]
				want.Source = []int{want.Source, comm.AnySource}[random.IntN(2)]
				want.Tag = []int{want.Tag, want.Tag, comm.AnyTag}[random.IntN(3)]
				i := slices.IndexFunc(left, func(m comm.Status) bool {
					return (want.Source == comm.AnySource || want.Source == m.Source) && (want.Tag == comm.AnyTag || want.Tag == m.Tag)
				})
				wanted, takes, left = append(wanted, want), append(takes, left[i].Count), slices.Delete(left, i, i+1)
			}

			if r.id != 0 {
				r.await(0)
				for _, m := range sent[(r.id-1)*each:][:each] {
					ok(comm.SendValue(r.ctx, r.c, m.Count, 0, m.Tag))
				}
				r.signal(0)
				continue
			}
			got := make([]int, len(wanted))
			var receives []comm.Request
			post := func() {
				for i, want := range wanted {
					receives = append(receives, comm.Irecv(r.c, got[i:i+1], want.Source, want.Tag))
				}
			}
			if postFirst {
				post()
			}
			for sender := 1; sender <= 2; sender++ {
				r.signal(sender)
				r.await(sender)
			}
			if !postFirst {
				post()
			}
			ok(comm.WaitAll(r.ctx, receives...))
			check(slices.Equal(got, takes), "the receives took %v, want %v", got, takes)
		}
	})
}

func TestCommunicatorsAndCollectivesKeepApart(t *testing.T) {
	everywhere(t, func(r *rank) {
		other := must(r.c.Dup(r.ctx))
		wildcard := comm.Irecv(r.c, r.buffer(small), comm.AnySource, comm.AnyTag)
		ok(comm.SendValue(r.ctx, other, r.id, r.next(), 0))
		for _, c := range []*comm.Comm{r.c, other} {
			equal(must(coll.AllreduceValue(r.ctx, c, r.id, coll.Sum)), 3)
			ok(coll.Bcast(r.ctx, c, r.buffer(r.large()), 1))
		}
		_, done, err := wildcard.Test()
		check(!done && err == nil, "a wildcard took other traffic: %v", err)
		v, _, err := comm.RecvValue[int](r.ctx, other, comm.AnySource, comm.AnyTag)
		equal(must(v, err), r.previous())

		ok(coll.Barrier(r.ctx, r.c))
		r.send(small, r.next(), math.MaxInt32)
		equal(must(wildcard.Wait(r.ctx)), comm.Status{Source: r.previous(), Tag: math.MaxInt32, Count: small})
	})
}

func TestProbeReservesNothing(t *testing.T) {
	everywhere(t, func(r *rank) {
		for tag, size := range r.smallAndLarge() {
			_, found, err := comm.TryProbe(r.c, comm.AnySource, 9)
			equal(must(found, err), false)
			send := r.isend(size, r.next(), tag)
			want := comm.Status{Source: r.previous(), Tag: tag, Count: size}
			for !found {
				_, found, err = comm.TryProbe(r.c, r.previous(), tag)
				ok(err)
				ok(r.ctx.Err())
			}
			equal(must(comm.Probe(r.ctx, r.c, comm.AnySource, comm.AnyTag)), want)
			r.recv(size, r.previous(), tag)
			equal(must(send.Wait(r.ctx)).Count, size)
		}
	})
}

func TestNoRankDoesNothing(t *testing.T) {
	everywhere(t, func(r *rank) {
		dst, nothing := r.buffer(small), comm.Status{Source: comm.NoRank, Tag: comm.AnyTag}
		r.send(r.large(), comm.NoRank, 0)
		must(r.isend(small, comm.NoRank, 0).Wait(r.ctx))
		equal(must(comm.Recv(r.ctx, r.c, dst, comm.NoRank, 0)), nothing)
		equal(must(comm.Irecv(r.c, dst, comm.NoRank, 0).Wait(r.ctx)), nothing)
		equal(must(comm.Probe(r.ctx, r.c, comm.NoRank, 0)), nothing)
		text, _, err := comm.RecvValue[string](r.ctx, r.c, comm.NoRank, 0)
		equal(must(text, err), "")

		line := []int{comm.NoRank, 0, 1, 2, comm.NoRank}
		status := must(comm.Sendrecv(r.ctx, r.c, dst, line[r.id], r.message(small, r.id), line[r.id+2], 0))
		if equal(status.Source, line[r.id]); r.id == 0 {
			untouched(dst)
		} else {
			verify(dst, r.id-1)
		}
	})
}

func TestGoroutinesShareACommunicator(t *testing.T) {
	everywhere(t, func(r *rank) {
		var workers []func() error
		for tag := range 6 {
			workers = append(workers, background(func() error {
				dst, src := r.buffer(r.large()), r.buffer(r.large())
				for n := range work(60) {
					size := []int{small, r.sizes.EagerLocal, small, r.large()}[(n+tag)%4]
					equal(must(comm.Sendrecv(r.ctx, r.c, dst, r.previous(), fill(src[:size], n<<8+tag), r.next(), tag)).Count, size)
					verify(dst[:size], n<<8+tag)
				}
				return nil
			}))
		}
		for _, c := range []*comm.Comm{r.c, r.side} {
			workers = append(workers, background(func() error {
				for n := range work(60) {
					equal(must(coll.AllreduceValue(r.ctx, c, n, coll.Sum)), 3*n)
				}
				return nil
			}))
		}
		for _, wait := range workers {
			ok(wait())
		}
	})
}

func TestMessageToSelfEndsABlockedWildcardReceive(t *testing.T) {
	everywhere(t, func(r *rank) {
		const each = 20
		server := background(func() error {
			dst := r.buffer(r.large())
			for n := 0; ; n++ {
				if s := must(comm.Recv(r.ctx, r.c, dst, comm.AnySource, comm.AnyTag)); s.Source == r.id {
					equal(n, each)
					return nil
				}
			}
		})
		for n := range each {
			r.send(r.smallAndLarge()[n%2], r.next(), n)
		}
		r.signal(r.next())
		r.await(r.previous())
		time.Sleep(moment)
		r.send(small, r.id, 0)
		ok(server())
		ok(coll.Barrier(r.ctx, r.side)) // a wildcard fails once all the others have left
	})
}

func TestTwoCollectivesAtOnceAreInvalid(t *testing.T) {
	everywhere(t, func(r *rank) {
		if r.id != 0 {
			r.await(0)
			return
		}
		other := background(func() error { return coll.Barrier(r.ctx, r.c) })
		err := errors.Join(coll.Barrier(r.ctx, r.c), other())
		fails(err, comm.ErrInvalid, "another goroutine") // whichever came second
		fails(err, comm.ErrAborted)
		r.signal(1)
		r.signal(2)
	})
}
