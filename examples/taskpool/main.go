// Taskpool splits numbers into primes. Some take far longer than others, so ranks
// pull the next number when they are free. A bad number spoils only its own line.
//
//	shmrun -n 4 taskpool [number ...]
package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/spmd"
)

func main() {
	numbers := os.Args[1:]
	if len(numbers) == 0 {
		for i := range uint64(12) {
			numbers = append(numbers, fmt.Sprint(1e16+51+2*i))
		}
	}
	comm.Main(func(ctx context.Context, world *comm.Comm) error {
		return run(ctx, world, numbers, os.Stdout)
	})
}

func run(ctx context.Context, world *comm.Comm, numbers []string, out io.Writer) error {
	results, err := spmd.Map(ctx, world, numbers, factor)
	if err != nil {
		return err
	}
	failed := 0
	for i, r := range results { // only rank 0 has any
		if r.Err != nil {
			failed++
			fmt.Fprintf(out, "%s: %v\n", numbers[i], r.Err)
		} else {
			fmt.Fprintf(out, "%s: %v, by rank %d\n", numbers[i], r.Value, r.Rank)
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d tasks failed", failed, len(results))
	}
	return nil
}

func factor(_ context.Context, number string) (primes []uint64, err error) {
	n, err := strconv.ParseUint(number, 10, 64)
	if err != nil || n < 2 {
		return nil, fmt.Errorf("not a whole number from 2 to %d", uint64(math.MaxUint64))
	}
	for p := uint64(2); p <= n/p; p += 1 + p%2 {
		for ; n%p == 0; n /= p {
			primes = append(primes, p)
		}
	}
	if n > 1 {
		primes = append(primes, n)
	}
	return primes, nil
}
