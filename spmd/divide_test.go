package spmd_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/shmcomm/shmcomm/spmd"
)

func shares(n, size int, m spmd.Method) (all [][]int) {
	for rank := range size {
		all = append(all, slices.Collect(spmd.Divide(n, size, rank, m).All()))
	}
	return all
}

func TestDivideAmongFourRanks(t *testing.T) {
	for n, byMethod := range map[int][3]string{
		2: {"[[0] [1] [] []]", "[[0] [1] [] []]", "[[0] [1] [] []]"},
		5: {"[[0] [1] [2] [3 4]]", "[[0 1] [2] [3] [4]]", "[[0 4] [1] [2] [3]]"},
		7: {"[[0] [1 2] [3 4] [5 6]]", "[[0 1] [2 3] [4 5] [6]]", "[[0 4] [1 5] [2 6] [3]]"},
	} {
		for m, want := range byMethod {
			if got := fmt.Sprint(shares(n, 4, spmd.Method(m))); got != want {
				t.Errorf("%d jobs by method %d: got %s, want %s", n, m, got, want)
			}
		}
	}
}

func TestDivideDealsEachJobOnceAndEvenly(t *testing.T) {
	for n := range 30 {
		for size := 1; size < 12; size++ {
			for m := range spmd.Cycle + 1 {
				var jobs []int
				for rank, share := range shares(n, size, m) {
					if start := spmd.Divide(n, size, rank, m).Start; m != spmd.Cycle && start != len(jobs) {
						t.Fatalf("Divide(%d, %d, %d, %d) starts at %d, want %d", n, size, rank, m, start, len(jobs))
					}
					if len(share) != n/size && len(share) != (n+size-1)/size {
						t.Fatalf("Divide(%d, %d, %d, %d) = %v", n, size, rank, m, share)
					}
					jobs = append(jobs, share...)
				}
				if slices.Sort(jobs); !slices.Equal(jobs, slices.Collect(spmd.Share{Step: 1, Len: n}.All())) {
					t.Fatalf("%d jobs among %d by method %d: dealt %v", n, size, m, jobs)
				}
			}
		}
	}
}

func TestDivideRefusesNonsense(t *testing.T) {
	for _, args := range [][4]int{{-1, 2, 0, 0}, {4, 0, 0, 0}, {4, 2, 2, 0}, {4, 2, -1, 0}, {4, 2, 0, 3}} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("Divide%v did not panic", args)
				}
			}()
			spmd.Divide(args[0], args[1], args[2], spmd.Method(args[3]))
		}()
	}
}
