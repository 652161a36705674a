package join_test

import (
	"context"
	"fmt"
	"sync"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
	"github.com/shmcomm/shmcomm/join"
)

// asTwoJobs stands for two programs under comm.Main, of one rank each.
func asTwoJobs(programs ...func(context.Context, *comm.Comm) error) {
	var jobs sync.WaitGroup
	for _, program := range programs {
		jobs.Go(func() {
			if err := (conformance.Job{Layout: "A"}).Run(program); err != nil {
				fmt.Println(err)
			}
		})
	}
	jobs.Wait()
}

func Example() {
	address := make(chan string, 1) // between programs, use Publish and Lookup, or a file

	server := func(ctx context.Context, world *comm.Comm) error {
		port, err := join.Open(world)
		if err != nil {
			return err
		}
		defer port.Close()
		address <- port.Address()
		bridge, err := join.Accept(ctx, world, port, 0)
		if err != nil {
			return err
		}
		return comm.SendValue(ctx, bridge.Comm, "welcome", bridge.Remote[0], 0)
	}

	client := func(ctx context.Context, world *comm.Comm) error {
		bridge, err := join.Connect(ctx, world, <-address, 0)
		if err != nil {
			return err
		}
		greeting, _, err := comm.RecvValue[string](ctx, bridge.Comm, bridge.Remote[0], 0)
		fmt.Println(greeting, "to a bridge of", bridge.Comm.Size())
		return err
	}

	asTwoJobs(server, client)
	// Output: welcome to a bridge of 2
}
