// Package measure is what the benchmark's ranks do. It times only the library's
// public API.
//
// compare/twin/twin.c is the same method for MPI, function for function. A
// change to the loops, the constants or the data must be made in both. The twin
// has no spec.Case.Tail.
package measure

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
	"github.com/shmcomm/shmcomm/rma"
)

// rank is what one rank keeps from case to case.
type rank struct {
	ctx        context.Context
	world      *comm.Comm
	self, size int

	heapSrc, heapDst []byte    // they only grow
	stamp            uint64    // counts rewrites, so that stale data never passes a check
	clockCost        float64   // the time measured for an empty interval, in nanoseconds
	times            []float64 // of the current block
	line             *line     // nil unless the driver asked for its readings
}

// trial is one case under way.
type trial struct {
	*rank
	spec.Case
	op *Operation

	srcMemory, dstMemory []byte            // as allocated
	src, dst             []byte            // aligned, and cut to length
	srcFloats, dstFloats []float64         // the same memory
	srcBlocks, dstBlocks [][]byte          // and again, if it holds a block for every rank
	cube                 *cube             // in place of all those, for an exchange of faces
	bytesWindow          *rma.Window[byte] // for a put or a get
	root                 int

	// Results that no buffer holds.
	received           record
	partRank, partSize int
	ticket             int64 // from the last add

	// Operation.prepare changes these where a collective's defaults do not suit.
	call      func(*trial) error
	finish    func() error
	messages  int  // what the time of a call is divided by
	timed     bool // whether this rank's clock counts
	roundTrip bool // a call ends only once the other rank has answered
}

// Run measures the cases in order. Every rank of world must call it with the
// same cases. Rank 0 writes a spec.Header to out, and then a spec.Timing a case.
// linePath is empty, or the file of spec.LineFlag.
func Run(ctx context.Context, world *comm.Comm, cases []spec.Case, linePath string, out io.Writer) (err error) {
	r := &rank{ctx: ctx, world: world, self: world.Rank(), size: world.Size()}
	if linePath != "" {
		if r.line, err = r.openLine(linePath); err != nil {
			return err
		}
		defer r.line.close()
	}
	if r.self != 0 {
		out = io.Discard
	}
	network, err := job.ReadNetwork(os.Getenv)
	if err != nil {
		return err
	}
	lines := json.NewEncoder(out)
	if err := lines.Encode(spec.Header{Ranks: r.size, Encrypt: network.Encrypt}); err != nil {
		return err
	}
	for _, c := range cases {
		timing, err := r.measure(c)
		if err != nil {
			return fmt.Errorf("%s of %s: %w", c.Op, spec.FormatSize(c.Bytes), err)
		}
		if err := lines.Encode(timing); err != nil {
			return err
		}
	}
	return nil
}

func (r *rank) measure(c spec.Case) (timing spec.Timing, err error) {
	t, err := r.begin(c)
	if err != nil {
		return timing, err
	}
	timing, err = t.pass()
	if err != nil {
		return timing, err
	}
	return timing, t.end()
}

func (r *rank) begin(c spec.Case) (*trial, error) {
	op, err := Find(c.Op)
	if err != nil {
		return nil, err
	}
	if err := op.Admits(c.Bytes, r.size); err != nil {
		return nil, err
	}
	t := &trial{rank: r, Case: c, op: op, call: op.call, messages: 1, timed: true}
	if err := t.acquireBuffers(); err != nil {
		return nil, err
	}
	if r.times == nil {
		r.prepareClock()
	}
	if op.prepare != nil {
		err = op.prepare(t)
	}
	return t, err
}

// end checks one more call, on data that no earlier call has seen.
func (t *trial) end() error {
	t.rewrite()
	t.rotate()
	if err := t.call(t); err != nil {
		return err
	}
	if err := t.op.check(t); err != nil {
		return err
	}
	if t.finish != nil {
		if err := t.finish(); err != nil {
			return err
		}
	}
	return t.releaseBuffers()
}
