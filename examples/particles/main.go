// Particles shows flocking, as in Vicsek's model: at each step a particle takes the mean
// heading of those in its cell, give or take some noise, and moves on. Each rank owns a band
// of cells, and a shuffle hands over the particles that cross into another's. The picture,
// where colour is heading, is the same on any number of ranks.
//
// With -checkpoint it goes on from the state in that folder, and saves its own there.
//
//	shmrun -n 4 particles [-n 20000] [-steps 60] [-o particles.png] [-checkpoint folder]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math"
	"math/cmplx"
	"math/rand/v2"

	"github.com/shmcomm/shmcomm/checkpoint"
	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/spmd"
)

const (
	side         = 64  // cells along each edge of the square, which wraps round
	speed        = 0.5 // in cells a step
	noise        = 1.0 // the range of a random turn, in radians
	maxParticles = 100_000_000
)

type particle struct {
	ID            uint64
	X, Y, Heading float64
}

func (p particle) cell() int { return int(p.Y)*side + int(p.X) }

type options struct {
	particles, steps int
	picture, folder  string
}

func main() {
	var o options
	flag.IntVar(&o.particles, "n", 20_000, "`number` of particles over all ranks")
	flag.IntVar(&o.steps, "steps", 60, "`number` of the last time step")
	flag.StringVar(&o.picture, "o", "particles.png", "`file` to write")
	flag.StringVar(&o.folder, "checkpoint", "", "`folder` to resume from and to save in")
	flag.Parse()
	comm.Main(func(ctx context.Context, world *comm.Comm) error { return run(ctx, world, o) })
}

func run(ctx context.Context, world *comm.Comm, o options) (err error) {
	if o.particles < 0 || o.particles > maxParticles || o.steps < 0 {
		return fmt.Errorf("-n must be from 0 to %d, and -steps at least 0", maxParticles)
	}
	var mine []particle
	for id := range spmd.Divide(o.particles, world.Size(), world.Rank(), spmd.Block).All() {
		random := rand.New(rand.NewPCG(uint64(id), 0))
		mine = append(mine, particle{uint64(id), side * random.Float64(), side * random.Float64(), 2 * math.Pi * random.Float64()})
	}
	step := 0
	state := []checkpoint.Item{checkpoint.Rows("particles", &mine), checkpoint.Value("step", &step)}
	if o.folder != "" {
		if err := checkpoint.Load(ctx, world, o.folder, state...); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if step > o.steps {
			return fmt.Errorf("the checkpoint is of step %d, which is past -steps", step)
		}
	}
	owner := func(p particle) int { return int(p.Y) * world.Size() / side }
	for ; step < o.steps; step++ {
		if mine, err = coll.Shuffle(ctx, world, mine[:0], mine, owner); err != nil {
			return err
		}
		advance(mine, step)
	}
	if o.folder != "" {
		if err := checkpoint.Save(ctx, world, o.folder, state...); err != nil {
			return err
		}
	}
	return draw(ctx, world, mine, o.picture)
}

// advance needs all the particles of any cell that has one of these.
func advance(particles []particle, step int) {
	var flow [side * side]complex128
	for _, p := range particles {
		// Whole numbers have the same sum in any order, and so on any number of ranks.
		sin, cos := math.Sincos(p.Heading)
		flow[p.cell()] += complex(math.Round(1024*cos), math.Round(1024*sin))
	}
	for i, p := range particles {
		turn := float64(rand.NewPCG(p.ID, uint64(step+1)).Uint64())/(1<<64) - 0.5
		p.Heading = cmplx.Phase(flow[p.cell()]) + noise*turn
		sin, cos := math.Sincos(p.Heading)
		p.X, p.Y = math.Mod(p.X+speed*cos+side, side), math.Mod(p.Y+speed*sin+side, side)
		particles[i] = p
	}
}
