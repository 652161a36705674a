package measure

import (
	"fmt"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/half"
)

// narrow are allreduces of the floats that training uses.
var narrow = []*Operation{
	allreduceOf("allreducef32", func(x float32) float32 { return x }),
	allreduceOf("allreducebf16", half.ToBFloat16),
}

// The first few ranks give whole numbers below a prime, and the rest 0. So every sum is exact, even in 8 bits.
const givingRanks, termsBelow = 3, 61

func allreduceOf[T float32 | half.BFloat16](name string, convert func(float32) T) *Operation {
	var numbers [givingRanks * termsBelow]T
	for i := range numbers {
		numbers[i] = convert(float32(i))
	}
	term := func(t *trial, rank, i int) int {
		if rank >= givingRanks {
			return 0
		}
		return int((t.seed(rank) + uint64(i)) % termsBelow)
	}
	return &Operation{
		Name: name, sums: true,
		rewrite: func(t *trial) {
			src := words[T](t.src)
			for i := range src {
				src[i] = numbers[term(t, t.self, i)]
			}
		},
		call: func(t *trial) error {
			return coll.Allreduce(t.ctx, t.world, words[T](t.dst), words[T](t.src), coll.Sum)
		},
		check: func(t *trial) error {
			for i, got := range words[T](t.dst) {
				sum := 0
				for rank := range min(t.size, givingRanks) {
					sum += term(t, rank, i)
				}
				if got != numbers[sum] {
					return fmt.Errorf("wrong result: element %d is %v, not %d", i, got, sum)
				}
			}
			return nil
		},
	}
}
