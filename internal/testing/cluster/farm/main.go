//go:build cluster && linux

// Farm runs a pool of tasks. Its argument is a folder, and no task ends until
// that has a file with the name of the task's host.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/spmd"
)

func main() { comm.Main(run) }

func run(ctx context.Context, world *comm.Comm) error {
	announce := sync.OnceFunc(func() { fmt.Printf("rank %d is process %d\n", world.Rank(), os.Getpid()) })
	results, err := spmd.Pool[int, int]{Retries: 1}.Map(ctx, world, make([]int, 100), func(context.Context, int) (int, error) {
		for announce(); ; time.Sleep(5 * time.Millisecond) {
			if _, err := os.Stat(filepath.Join(os.Args[1], os.Getenv("SHMCOMM_HOST"))); err == nil {
				return 1, nil
			}
		}
	})
	if world.Rank() == 0 {
		sum := 0
		for _, r := range results {
			sum += r.Value
		}
		fmt.Println(sum, "results")
	}
	return err
}
