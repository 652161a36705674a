// Heat spreads warmth from three heaters across a square plate with cold edges,
// and draws the result. Each rank owns a block of the plate, and works on the
// inside of it while the cells around it arrive from its neighbours.
//
// With -checkpoint it goes on from the state in that folder, on any number of
// ranks, and saves its own there. SIGTERM or Ctrl-C then makes it save, and exit
// with 143, so that whatever started it knows that the work is unfinished.
//
//	shmrun -n 4 heat [-size 256] [-steps 4000] [-o heat.png] [-checkpoint folder] [-every 1000]
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/signal"
	"syscall"

	"github.com/shmcomm/shmcomm/checkpoint"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/grid"
	"github.com/shmcomm/shmcomm/spmd"
)

const (
	maxSize = 16384
	// stopEvery is the number of steps between looks for a signal. Each is a collective.
	stopEvery = 10
	// exitStopped is the code of a process that SIGTERM ended.
	exitStopped = 143
)

var errStopped = errors.New("stopped before the last step")

type options struct {
	size, steps, every int
	picture, folder    string
	signals            chan os.Signal // holds one once this rank has been asked to stop
}

func main() {
	var o options
	flag.IntVar(&o.size, "size", 256, "`cells` along each side of the plate")
	flag.IntVar(&o.steps, "steps", 4000, "`number` of the last time step")
	flag.StringVar(&o.picture, "o", "heat.png", "`file` to write")
	flag.StringVar(&o.folder, "checkpoint", "", "`folder` to resume from and to save in")
	flag.IntVar(&o.every, "every", 1000, "`steps` between checkpoints")
	flag.Parse()
	if o.folder != "" {
		o.signals = make(chan os.Signal, 1)
		signal.Notify(o.signals, syscall.SIGTERM, os.Interrupt)
	}
	stopped := false
	comm.Main(func(ctx context.Context, world *comm.Comm) error {
		err := run(ctx, world, o)
		if stopped = errors.Is(err, errStopped); stopped {
			return nil // an error would abort the other ranks, and read as a failure to save
		}
		return err
	})
	if stopped {
		os.Exit(exitStopped)
	}
}

func run(ctx context.Context, world *comm.Comm, o options) error {
	if o.size < 1 || o.size > maxSize || o.steps < 0 || o.every < 1 {
		return fmt.Errorf("-size must be from 1 to %d, -steps at least 0, and -every at least 1", maxSize)
	}
	g, err := grid.New(ctx, world, grid.Config{Shape: []int{o.size, o.size}})
	if err != nil {
		return err
	}
	defer g.Close()
	p, err := newPlate(g, world.Rank(), o.size)
	if err != nil {
		return err
	}

	step := 0
	state := []checkpoint.Item{checkpoint.Field("temperature", p.now), checkpoint.Value("step", &step)}
	if o.folder != "" {
		if err := checkpoint.Load(ctx, world, o.folder, state...); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if step > o.steps {
			return fmt.Errorf("the checkpoint is of step %d, which is past -steps", step)
		}
		if step > 0 && world.Rank() == 0 {
			fmt.Println("going on from step", step)
		}
	}
	for step < o.steps {
		if err := p.advance(ctx); err != nil {
			return err
		}
		step++
		if o.folder == "" {
			continue
		}
		// A signal reaches the ranks at different steps, so they agree on one to stop at.
		stop := false
		if step%stopEvery == 0 && step < o.steps {
			if stop, err = spmd.Any(ctx, world, len(o.signals) > 0); err != nil {
				return err
			}
		}
		if stop || step%o.every == 0 || step == o.steps {
			if err := checkpoint.Save(ctx, world, o.folder, state...); err != nil {
				return err
			}
		}
		if stop {
			return cmp.Or(spmd.PrintfFrom(ctx, world, 0, "saved step %d and stopped", step), errStopped)
		}
	}
	return draw(ctx, world, p.now, o)
}

// A plate is one rank's temperatures, from 0 to 1. Ghost cells past the edge stay cold.
type plate struct {
	now          *grid.Field[float64]
	next, heated []float64 // laid out as now.Data; a cell never falls below heated

	top, bottom, left, right int // the block; bottom and right are just past it
}

func newPlate(g *grid.Grid, rank, size int) (*plate, error) {
	now, err := grid.NewField[float64](g, 1)
	if err != nil {
		return nil, err
	}
	start, extent := g.Block(rank)
	p := &plate{
		now: now, next: make([]float64, len(now.Data)), heated: make([]float64, len(now.Data)),
		top: start[0], bottom: start[0] + extent[0], left: start[1], right: start[1] + extent[1],
	}
	for _, disc := range []struct{ x, y, radius, heat float64 }{{0.3, 0.3, 0.09, 1}, {0.72, 0.45, 0.05, 0.9}, {0.42, 0.75, 0.07, 0.7}} {
		for y := p.top; y < p.bottom; y++ {
			for x := p.left; x < p.right; x++ {
				if math.Hypot(float64(x)/float64(size)-disc.x, float64(y)/float64(size)-disc.y) < disc.radius {
					p.heated[now.Index(y, x)] = disc.heat
				}
			}
		}
	}
	return p, nil
}

// advance takes one time step. Only the rim of the block needs the ghost cells.
func (p *plate) advance(ctx context.Context) error {
	ghosts := p.now.Iexchange(grid.Faces)
	p.update(p.top+1, p.bottom-1, p.left+1, p.right-1)
	if _, err := ghosts.Wait(ctx); err != nil || len(p.next) == 0 {
		return err
	}
	p.update(p.top, p.top+1, p.left, p.right)
	p.update(p.bottom-1, p.bottom, p.left, p.right)
	p.update(p.top, p.bottom, p.left, p.left+1)
	p.update(p.top, p.bottom, p.right-1, p.right)
	p.now.Data, p.next = p.next, p.now.Data
	return nil
}

// update works out next for a rectangle of cells.
func (p *plate) update(top, bottom, left, right int) {
	t, row := p.now.Data, p.now.Stride[0]
	for y := top; y < bottom; y++ {
		first := p.now.Index(y, left)
		for i := first; i < first+right-left; i++ {
			p.next[i] = max(p.heated[i], (t[i]+t[i-1]+t[i+1]+t[i-row]+t[i+row])/5)
		}
	}
}
