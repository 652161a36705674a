//go:build cluster && linux

// Probe is the program that the cluster tests launch. Its first argument says
// what its ranks do.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/hierarchy"
)

func main() {
	comm.Main(map[string]func(context.Context, *comm.Comm) error{
		"where": where, "run": run, "reduce": reduce, "wait": wait, "compute": compute, "large": large, "save": save, "talk": talk,
	}[os.Args[1]])
}

// where has every rank message every other, then prints what it was given.
func where(ctx context.Context, world *comm.Comm) error {
	rank, size := world.Rank(), world.Size()
	for step := range size {
		if _, err := comm.Sendrecv(ctx, world, []int{0}, (rank+size-step)%size, []int{rank}, (rank+step)%size, 0); err != nil {
			return err
		}
	}
	levels, err := hierarchy.Split(ctx, world)
	if err != nil {
		return err
	}
	hosts := 0
	if levels.Between != nil {
		hosts = 1
	}
	if hosts, err = coll.AllreduceValue(ctx, world, hosts, coll.Sum); err != nil {
		return err
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(map[string]any{
		"Rank": rank, "Size": size, "Hosts": hosts, "Dir": dir, "Note": os.Getenv("NOTE"), "Args": os.Args[2:],
	})
}

// run starts the rest of the command line as a child.
func run(ctx context.Context, _ *comm.Comm) error {
	child := exec.CommandContext(ctx, os.Args[2], os.Args[3:]...)
	child.Stdout, child.Stderr = os.Stdout, os.Stderr
	return child.Run()
}

func announce(ctx context.Context, world *comm.Comm) error {
	if err := coll.Barrier(ctx, world); err != nil {
		return err
	}
	_, err := fmt.Printf("rank %d is process %d\n", world.Rank(), os.Getpid())
	return err
}

// reduce stays busy until something fails.
func reduce(ctx context.Context, world *comm.Comm) error {
	err := announce(ctx, world)
	for buf := make([]float64, 1000); err == nil; {
		err = coll.Allreduce(ctx, world, buf, buf, coll.Sum)
	}
	return err
}

// wait stays idle until something fails.
func wait(ctx context.Context, world *comm.Comm) error {
	if err := announce(ctx, world); err != nil {
		return err
	}
	_, _, err := comm.RecvValue[int](ctx, world, (world.Rank()+1)%world.Size(), 0)
	return err
}

// save waits for SIGTERM, and then needs every rank for two seconds.
func save(ctx context.Context, world *comm.Comm) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	if err := announce(ctx, world); err != nil {
		return err
	}
	<-signals
	time.Sleep(2 * time.Second)
	if err := coll.Barrier(ctx, world); err != nil {
		return err
	}
	fmt.Println("saved")
	return nil
}

// compute keeps rank 0 out of the library for a time, while rank 1 has more
// for it than the sockets' buffers hold.
func compute(ctx context.Context, world *comm.Comm) error {
	pause, err := time.ParseDuration(os.Args[2])
	if err != nil {
		return err
	}
	if err := coll.Barrier(ctx, world); err != nil {
		return err
	}
	if world.Rank() == 0 {
		for began := time.Now(); time.Since(began) < pause; {
		}
	}
	buf := make([]byte, 4<<10)
	for i := 0; i < 8000 && err == nil; i++ {
		if world.Rank() == 0 {
			_, err = comm.Recv(ctx, world, buf, 1, 0)
		} else {
			err = comm.Send(ctx, world, buf, 0, 0)
		}
	}
	if err != nil {
		return err
	}
	return coll.Barrier(ctx, world)
}

// large reduces 128 MiB.
func large(ctx context.Context, world *comm.Comm) error {
	buf := make([]int64, 16<<20)
	for i := range buf {
		buf[i] = int64(i + world.Rank())
	}
	if err := coll.Allreduce(ctx, world, buf, buf, coll.Sum); err != nil {
		return err
	}
	n := world.Size()
	for i, got := range buf {
		if want := int64(n*i + n*(n-1)/2); got != want {
			return fmt.Errorf("element %d is %d, want %d", i, got, want)
		}
	}
	fmt.Println("all sums are right")
	return nil
}
