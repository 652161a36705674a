package halo_test

import (
	"context"
	"fmt"
	"sync"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/halo"
)

// alone is the world of a program that is run without a launcher, which has one rank.
var alone = sync.OnceValue(func() *comm.Comm { return must(comm.Init(context.Background())) })

// withPlan runs f on that rank, which owns IDs 30, 10 and 20 and has its own as ghosts.
func withPlan(f func(ctx context.Context, p *halo.Plan) error) {
	ctx, world := context.Background(), alone()
	p := must(halo.New(ctx, world, []int{30, 10, 20}, []int{20, 30, 20}))
	defer p.Close()
	if err := f(ctx, p); err != nil {
		fmt.Println(err)
	}
}

func ExampleNew() {
	ctx, world := context.Background(), alone()
	_, err := halo.New(ctx, world, []int{30, 10, 20}, []int{20, 40})
	fmt.Println(err)
	// Output: halo.New: rank 0: no rank owns ID 40, which is ghosts[1] of rank 0
}

func ExampleUpdate() {
	withPlan(func(ctx context.Context, p *halo.Plan) error {
		owned, ghosts := []float64{3, -3, 1, -1, 2, -2}, make([]float64, 6) // two values for each ID
		err := halo.Update(ctx, p, ghosts, owned)
		fmt.Println(ghosts)
		return err
	})
	// Output: [2 -2 3 -3 2 -2]
}

func ExampleReduce() {
	withPlan(func(ctx context.Context, p *halo.Plan) error {
		owned, ghosts := []int{300, 100, 200}, []int{1, 2, 4}
		err := halo.Reduce(ctx, p, owned, ghosts, coll.Sum)
		fmt.Println(owned)
		return err
	})
	// Output: [302 100 205]
}

func ExampleIupdate() {
	withPlan(func(ctx context.Context, p *halo.Plan) error {
		owned, ghosts := []int{3, 1, 2}, make([]int, 3)
		request := halo.Iupdate(p, ghosts, owned)
		owned[1] = 7 // ID 10 is nobody's ghost
		_, err := request.Wait(ctx)
		fmt.Println(owned, ghosts)
		return err
	})
	// Output: [3 7 2] [2 3 2]
}

func ExampleIreduce() {
	withPlan(func(ctx context.Context, p *halo.Plan) error {
		low, high, ghosts := []int{5, 5, 5}, []int{5, 5, 5}, []int{1, 6, 9}
		err := comm.WaitAll(ctx, halo.Ireduce(p, low, ghosts, coll.Min), halo.Ireduce(p, high, ghosts, coll.Max))
		fmt.Println(low, high)
		return err
	})
	// Output: [5 5 1] [6 5 9]
}
