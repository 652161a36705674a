package chaos

import (
	"context"
	"slices"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/grid"
	"github.com/shmcomm/shmcomm/halo"
	"github.com/shmcomm/shmcomm/rma"
)

// A workload is all that the survivors of a cull make from their communicator. Its steps have the same sums on any number of ranks.
type workload struct {
	c, half *comm.Comm
	grid    *grid.Grid
	field   *grid.Field[int]
	plan    *halo.Plan // each rank has the next one's number as a ghost
	window  *rma.Window[int64]
	added   int64 // to each part of the window

	pending []comm.Request
}

const cells = 100

func cellValue(step, cell int) int { return (step + 1) * (cell + 3) * (cell + step) }

func sumOfStep(step int) (sum int) {
	for cell := range cells {
		sum += cellValue(step, cell)
	}
	return sum
}

func (w *workload) open(ctx context.Context, c *comm.Comm) (err error) {
	w.c = c
	if w.half, err = c.Split(ctx, c.Rank()%2, 0); err != nil {
		return err
	}
	if w.grid, err = grid.New(ctx, c, grid.Config{Shape: []int{cells}, Periodic: []bool{true}}); err != nil {
		return err
	}
	if w.field, err = grid.NewField[int](w.grid, 1); err != nil {
		return err
	}
	if w.plan, err = halo.New(ctx, c, []int{c.Rank()}, []int{(c.Rank() + 1) % c.Size()}); err != nil {
		return err
	}
	w.window, err = rma.New[int64](ctx, c, 1)
	return err
}

// close may be repeated. It waits for no other rank.
func (w *workload) close(ctx context.Context) {
	for _, request := range w.pending {
		request.Test() // closing the world would report one that was simply forgotten
	}
	_, _, _, _ = w.window.Close(ctx), w.plan.Close(), w.grid.Close(), w.half.Close()
	*w = workload{}
}

// step returns at the first failure, with the rest still pending. Each rank adds up the cells after its own, of which the last is a ghost.
func (w *workload) step(ctx context.Context, step int) (int, error) {
	start, size := w.grid.Block(w.c.Rank())
	for i := range size[0] {
		w.field.Data[1+i] = cellValue(step, start[0]+i)
	}
	long, count, ghost := slices.Repeat([]int{step}, 1<<(3*step)), []int{1}, []int{0}
	w.pending = []comm.Request{
		w.field.Iexchange(grid.Faces),
		halo.Iupdate(w.plan, ghost, []int{step + w.c.Rank()}),
		coll.Iallreduce(w.c, long, long, coll.Sum),
		coll.Iallreduce(w.half, count, count, coll.Sum),
	}
	if _, err := rma.Add(ctx, w.window, (w.c.Rank()+step)%w.c.Size(), 0, 1); err != nil {
		return 0, err
	}
	if err := w.window.Sync(ctx); err != nil {
		return 0, err
	}
	w.added++
	expect(w.window.Local()[0] == w.added, "the window holds %d, want %d", w.window.Local()[0], w.added)
	for ; len(w.pending) > 0; w.pending = w.pending[1:] {
		if _, err := w.pending[0].Wait(ctx); err != nil {
			w.pending = w.pending[1:]
			return 0, err
		}
	}
	expect(ghost[0] == step+(w.c.Rank()+1)%w.c.Size(), "the ghost holds %d", ghost[0])
	expect(count[0] == w.half.Size(), "half the ranks counted %d", count[0])
	expect(slices.Min(long) == step*w.c.Size() && slices.Max(long) == long[0], "a long sum is wrong")

	sum := 0
	for _, value := range w.field.Data[2 : 2+size[0]] {
		sum += value
	}
	return coll.AllreduceValue(ctx, w.c, sum, coll.Sum)
}
