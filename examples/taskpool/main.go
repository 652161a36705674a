// Taskpool splits numbers into primes. Some take far longer than others, so ranks
// pull the next number when they are free. A bad number spoils only its own line,
// and the number of a rank that dies goes to another.
//
//	shmrun -n 4 taskpool [-save FILE] [number ...]
//
// With -save, each result is added to the file as it comes, and a later run skips
// the numbers that are there.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/spmd"
)

func main() {
	save := flag.String("save", "", "add each result to this `file`, and skip the numbers that it has")
	flag.Parse()
	numbers := flag.Args()
	if len(numbers) == 0 {
		for i := range uint64(12) {
			numbers = append(numbers, fmt.Sprint(1e16+51+2*i))
		}
	}
	comm.Main(func(ctx context.Context, world *comm.Comm) error {
		return run(ctx, world, numbers, *save, os.Stdout, os.Stderr)
	})
}

func run(ctx context.Context, world *comm.Comm, numbers []string, save string, out, status io.Writer) (err error) {
	var saved *journal
	if world.Rank() == 0 && save != "" {
		if saved, err = openJournal(save); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, saved.file.Close()) }()
		numbers = slices.DeleteFunc(slices.Clone(numbers), saved.has)
	}

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	meter := progress{out: status, total: len(numbers), start: time.Now()}
	pool := spmd.Pool[string, []uint64]{
		Retries: 1,
		Done: func(i int, r spmd.Result[[]uint64]) {
			if saved != nil && r.Err == nil {
				if err := saved.add(numbers[i], r.Value); err != nil {
					stop(err) // further results could not be kept either
				}
			}
			meter.step(time.Now())
		},
	}
	results, err := pool.Map(ctx, world, numbers, factor)

	failed := 0
	for i, r := range results { // only rank 0 has any, and it has them even with an error
		if r.Err != nil {
			failed++
			fmt.Fprintf(out, "%s: %v\n", numbers[i], r.Err)
		} else {
			fmt.Fprintf(out, "%s: %v, by rank %d\n", numbers[i], r.Value, r.Rank)
		}
	}
	if err == nil && failed > 0 {
		return fmt.Errorf("%d of %d tasks failed", failed, len(results))
	}
	return err
}

func factor(ctx context.Context, number string) (primes []uint64, err error) {
	n, err := strconv.ParseUint(number, 10, 64)
	if err != nil || n < 2 {
		return nil, fmt.Errorf("not a whole number from 2 to %d", uint64(math.MaxUint64))
	}
	for p := uint64(2); p <= n/p; p += 1 + p%2 {
		if p%(1<<20) == 1 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		for ; n%p == 0; n /= p {
			primes = append(primes, p)
		}
	}
	if n > 1 {
		primes = append(primes, n)
	}
	return primes, nil
}
