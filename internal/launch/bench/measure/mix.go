package measure

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

// A call of the mix is a series of steps, each with another operation, size and root
// than the last, so that a library gains nothing by expecting the same call again.
// Every call makes the same steps: a quicker library makes more calls, not other ones.
const (
	mixSteps    = 32
	mixHalvings = 8 // a step's size is halved fewer times than this
)

var mixed = []string{"sendrecv", "halo", "waitany", "test", "probe", "barrier", "bcast", "reduce", "allreduce",
	"gather", "scatter", "allgather", "alltoall", "iallreduce", "ibcast", "inflight"}

// The mix looks up other operations, so it cannot be in their initializer.
func init() {
	Operations = append(Operations, &Operation{Name: "mix", Pairwise: true, prepare: mix})
}

// step is one call in the mix.
type step struct {
	op          *Operation
	bytes, root int
}

// drawSteps depends only on its arguments, and has a generator of its own, so that every
// rank and the twin draw the same. A step's buffers fit in limit, if its least size does.
func drawSteps(limit, ranks int) ([]step, error) {
	state := uint64(limit)
	below := func(n int) int {
		state = state*wordStep + seedFactor
		return int(state>>33) % n
	}
	steps, at := make([]step, mixSteps), 0
	for i := range steps {
		at = (at + 1 + below(len(mixed)-1)) % len(mixed)
		op, err := Find(mixed[at])
		if err != nil {
			return nil, err
		}
		words := below(max(limit/op.BufferSize(wordSize, ranks), 1))
		words >>= below(mixHalvings)
		steps[i] = step{op, op.Fit((words + 1) * wordSize), below(ranks)}
	}
	return steps, nil
}

// begin gives the step buffers and data of its own, so that all steps can be checked after a call.
func (s step) begin(r rank, stamp uint64) (*trial, error) {
	r.stamp = stamp
	t := &trial{rank: &r, Case: spec.Case{Op: s.op.Name, Bytes: s.bytes}, op: s.op, call: s.op.call, root: s.root}
	srcLen, dstLen := s.op.lengths(s.bytes, r.size)
	t.srcMemory, t.dstMemory = make([]byte, srcLen+slack), make([]byte, dstLen+slack)
	t.cutBuffers(srcLen, dstLen)
	if s.op.prepare == nil {
		return t, nil
	}
	return t, s.op.prepare(t)
}

func mix(t *trial) error {
	steps, err := drawSteps(t.Bytes, t.size)
	if err != nil {
		return err
	}
	trials := make([]*trial, len(steps))
	for i, s := range steps {
		if trials[i], err = s.begin(*t.rank, uint64(i)<<24); err != nil {
			return err
		}
	}
	runtime.GC() // as after any other buffers
	each := func(f func(*trial) error) error {
		for i, s := range trials {
			if err := f(s); err != nil {
				return fmt.Errorf("step %d, %s of %s: %w", i, s.Op, spec.FormatSize(s.Bytes), err)
			}
		}
		return nil
	}
	t.call = func(*trial) error { return each(func(s *trial) error { return s.call(s) }) }
	t.op = &Operation{
		check: func(*trial) error { return each(func(s *trial) error { return s.op.check(s) }) },
		rewrite: func(*trial) {
			for _, s := range trials {
				s.rewrite()
			}
		},
	}
	t.finish = func() (err error) {
		for _, s := range trials {
			if s.finish != nil {
				err = errors.Join(err, s.finish())
			}
		}
		return err
	}
	return nil
}
