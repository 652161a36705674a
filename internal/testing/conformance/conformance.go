// Package conformance checks the collectives against a serial model. It is one
// suite for every kind of communicator: goroutines, processes or joined jobs.
//
// Every input is a function of a trial, a rank and an index, so each rank works
// out by itself what it should have got.
package conformance

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/shmcomm/shmcomm/comm"
)

// Check runs every trial of Suite. All ranks of c must call it.
func Check(ctx context.Context, c *comm.Comm) error { return Run(ctx, c, Suite(c.Size())...) }

// Run runs trials in order, and stops at the first that fails on this rank.
func Run(ctx context.Context, c *comm.Comm, trials ...Trial) error {
	for _, t := range trials {
		if err := Overlap(ctx, c, t); err != nil {
			return err
		}
	}
	return nil
}

// Overlap is Run, but leaves each non-blocking call pending until all later trials are over.
func Overlap(ctx context.Context, c *comm.Comm, trials ...Trial) error {
	if len(trials) == 0 {
		return nil
	}
	t, rest := trials[0], sync.OnceValue(func() error { return Overlap(ctx, c, trials[1:]...) })
	if err := t.Operand.run(ctx, c, t, func() { _ = rest() }); err != nil {
		return fmt.Errorf("%v on rank %d of %d: %w", t, c.Rank(), c.Size(), err)
	}
	return rest()
}

// A Trial is one call of one collective.
type Trial struct {
	Kind    Kind
	Operand Operand // it must be Plain, unless Kind is Exchange or one of ValueKinds
	Count   int     // elements in each rank's block; about that many in an uneven call
	Root    int
	InPlace Ranks  // those that pass overlapping buffers, where the call allows it
	Alloc   Ranks  // those whose buffers come from comm.Alloc
	Seed    uint64 // of the inputs
	Started bool   // the call is made inside coll.Start
}

func (t Trial) String() string {
	return fmt.Sprintf("%v(%d × %v, root %d, in place %#x, Alloc %#x, seed %d, started %v)",
		t.Kind, t.Count, t.Operand, t.Root, t.InPlace, t.Alloc, t.Seed, t.Started)
}

// Ranks is a set of ranks, a bit each. The pattern repeats every 32.
type Ranks uint32

// Sets that mean the same at any size.
const (
	None Ranks = 0
	Even Ranks = 0x55555555
	Odd        = ^Even
	All        = ^None
)

func (r Ranks) has(rank int) bool { return r>>(rank%32)&1 != 0 }

// mix hashes its arguments.
func mix(a, b uint64) uint64 {
	x := (a*0x9e3779b97f4a7c15 + b + 1) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>29) * 0x94d049bb133111eb
	return x ^ x>>32
}

// A run is one rank's part in a trial.
type run[T any] struct {
	Trial
	*operand[T]
	ctx        context.Context
	c          *comm.Comm
	rank, size int

	meanwhile func() // what the rank does while its call is pending
	releases  []func() error
}

func (o *operand[T]) run(ctx context.Context, c *comm.Comm, t Trial, meanwhile func()) error {
	r := &run[T]{Trial: t, operand: o, ctx: ctx, c: c, rank: c.Rank(), size: c.Size(), meanwhile: meanwhile}
	var err error
	switch {
	case t.Started:
		err = r.started()
	case t.Kind != t.Kind.sliceForm():
		err = r.valueCall()
	default:
		err = r.sliceCall()
	}
	for _, release := range r.releases {
		err = errors.Join(err, release())
	}
	return err
}
