package coll_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

var shuffleLayouts = []string{"A", "AA", "AB", "AAA", "ABAB", "AAAAA", "AABBCC", "ABCDEFG", "AAAAAAAB", "AAAAAAAAA", "ABCABCAAB"}

// checkShuffle compares seeded shuffles with a serial one. Element gives the
// element for a number, and to says where that goes by its position alone.
func checkShuffle[T comparable](t *testing.T, longest int, element func(int) T) {
	for seed, layout := range shuffleLayouts {
		commtest.RunHosts(t, layout, func(ctx context.Context, c *comm.Comm) error {
			random := rand.New(rand.NewPCG(uint64(seed), 0)) // the same on all ranks
			for round := range 3 {
				var src, want []T
				var ranks []int
				for from := range c.Size() {
					reach := 1 + random.IntN(c.Size()+1) // so some ranks get nothing
					for range []int{0, 1, 40, longest}[random.IntN(4)] {
						v, rank := element(random.Int()), random.IntN(reach)
						if rank == c.Size() {
							rank = comm.NoRank
						}
						if from == c.Rank() {
							src, ranks = append(src, v), append(ranks, rank)
						}
						if rank == c.Rank() {
							want = append(want, v)
						}
					}
				}
				before, calls := slices.Clone(src), 0
				dst := [][]T{nil, src[:0], src}[round%3]
				want = slices.Concat(dst, want)
				got, err := coll.Shuffle(ctx, c, dst, src, func(v T) int {
					if v != before[calls] {
						t.Errorf("call %d of to got %v, want %v", calls, v, before[calls])
					}
					calls++
					return ranks[calls-1]
				})
				if err != nil {
					return err
				}
				if !slices.Equal(got, want) || calls != len(src) {
					t.Errorf("%s, round %d, rank %d: %d calls for %d elements gave %d, which are not the %d wanted", layout, round, c.Rank(), calls, len(src), len(got), len(want))
				}
			}
			return nil
		})
	}
}

func TestShuffleDoesWhatASerialOneDoes(t *testing.T) {
	t.Run("numbers", func(t *testing.T) { checkShuffle(t, 1000, func(i int) int32 { return int32(i) }) })
	t.Run("long parts", func(t *testing.T) { checkShuffle(t, 600, func(i int) [65]int { return [65]int{0: i, 64: -i} }) })
	t.Run("strings", func(t *testing.T) { checkShuffle(t, 300, func(i int) string { return fmt.Sprint(i) }) })
	t.Run("no bytes", func(t *testing.T) { checkShuffle(t, 100, func(int) struct{} { return struct{}{} }) })
}

func checkBadRank[T comparable](t *testing.T, elements []T) {
	for _, layout := range []string{"A", "AAA", "ABC", "AABBB"} {
		errs := commtest.Try(t, layout, func(ctx context.Context, c *comm.Comm) error {
			src := slices.Clone(elements)
			_, err := coll.Shuffle(ctx, c, src[:0], src, func(v T) int {
				switch {
				case v == elements[0]:
					return comm.NoRank
				case v == elements[2] && c.Rank() == c.Size()-1:
					return 99
				}
				return c.Rank()
			})
			if !slices.Equal(src, elements) {
				t.Errorf("%s: rank %d is left with %v", layout, c.Rank(), src)
			}
			if err == nil || errors.Is(err, comm.ErrInvalid) != (c.Rank() == c.Size()-1) || !strings.Contains(err.Error(), "coll.Shuffle") || !strings.Contains(err.Error(), "to(src[2]) = 99") {
				t.Errorf("%s: rank %d got %v", layout, c.Rank(), err)
			}
			return nil
		})
		if err := errors.Join(errs...); err != nil {
			t.Error(err)
		}
	}
}

func TestShuffleToABadRankFailsOnAllAndLosesNothing(t *testing.T) {
	checkBadRank(t, []int{1, 2, 3, 4})
	checkBadRank(t, []string{"a", "b", "c", "d"})
}

func TestShuffleIsCheckedLikeAnyCollective(t *testing.T) {
	for want, call := range map[error]func(context.Context, *comm.Comm) error{
		comm.ErrMismatch: func(ctx context.Context, c *comm.Comm) error {
			_, err := coll.Shuffle(ctx, c, nil, []float64{1}, func(float64) int { return 0 })
			return err
		},
		comm.ErrInvalid: func(ctx context.Context, c *comm.Comm) error {
			_, err := coll.Shuffle(ctx, c, nil, []int64{}, nil)
			return err
		},
	} {
		commtest.Try(t, "AA", func(ctx context.Context, c *comm.Comm) (err error) {
			if c.Rank() == 0 {
				_, err = coll.Shuffle(ctx, c, nil, []int64{1}, func(int64) int { return 1 })
			} else {
				err = call(ctx, c)
			}
			if err == nil || c.Rank() == 1 && !errors.Is(err, want) {
				t.Errorf("rank %d got %v, want %v", c.Rank(), err, want)
			}
			return nil
		})
	}
}

func ExampleShuffle() {
	onThreeRanks(func(ctx context.Context, world *comm.Comm) error {
		words := strings.Fields([]string{"a bb ccc", "dd", "eeee ff"}[world.Rank()])
		words, err := coll.Shuffle(ctx, world, words[:0], words, func(word string) int { return len(word) % world.Size() })
		if world.Rank() == 2 {
			fmt.Println(words)
		}
		return err
	})
	// Output: [bb dd ff]
}
