package measure

import (
	"fmt"
	"slices"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
)

// inFlight is how many messages each way, or collectives, a rank starts before it waits.
const inFlight = 4

// requested operations start work and finish it later, or take what comes first.
var requested = []*Operation{
	{Name: "waitany", Pairwise: true, parts: inFlight, prepare: shiftParts(waitForAny), check: checkShift},
	{Name: "test", Pairwise: true, parts: inFlight, prepare: shiftParts(testEach), check: checkShift},
	{Name: "probe", Pairwise: true, call: probe, check: checkShift},
	{Name: "anysource", Pairwise: true, wideDst: true, prepare: serve, check: checkServed},
	{Name: "ibcast", RunsAhead: true, check: checkBcast, call: func(t *trial) error {
		_, err := coll.Ibcast(t.world, t.src, t.root).Wait(t.ctx)
		return err
	}},
	{Name: "inflight", sums: true, parts: inFlight, prepare: sumParts, check: checkAllreduce},
}

// shiftParts sends each part of src round the ring, and has complete finish the requests.
func shiftParts(complete func(*trial, []comm.Request) error) func(*trial) error {
	return func(t *trial) error {
		left, right := t.neighbours()
		requests := make([]comm.Request, 2*inFlight)
		t.call = func(t *trial) error {
			for i := range inFlight {
				requests[i] = comm.Irecv(t.world, t.dst[i*t.Bytes:][:t.Bytes], left, dataTag)
			}
			for i := range inFlight {
				requests[inFlight+i] = comm.Isend(t.world, t.src[i*t.Bytes:][:t.Bytes], right, dataTag)
			}
			return complete(t, requests)
		}
		return nil
	}
}

func waitForAny(t *trial, requests []comm.Request) error {
	for range requests {
		if _, _, err := comm.WaitAny(t.ctx, requests...); err != nil {
			return err
		}
	}
	return nil
}

func testEach(_ *trial, requests []comm.Request) (err error) {
	for _, request := range requests {
		for done := false; !done && err == nil; {
			_, done, err = request.Test()
		}
	}
	return err
}

// probeTag is used by nothing else, so that in a mix a probe never finds the message of a later step.
const probeTag = 100

// probe learns the sender and the length of a message before it receives it.
func probe(t *trial) error {
	_, right := t.neighbours()
	sent := comm.Isend(t.world, t.src, right, probeTag)
	found, err := comm.Probe(t.ctx, t.world, comm.AnySource, probeTag)
	if err != nil {
		return err
	}
	if _, err := comm.Recv(t.ctx, t.world, t.dst[:found.Count], found.Source, found.Tag); err != nil {
		return err
	}
	_, err = sent.Wait(t.ctx)
	return err
}

// serve has rank 0 take as many messages as there are other ranks, from whoever is
// first, and answer each with a byte.
func serve(t *trial) error {
	ack := make([]byte, 1)
	t.call = func(t *trial) error {
		if t.self != 0 {
			if err := comm.Send(t.ctx, t.world, t.src, 0, dataTag); err != nil {
				return err
			}
			_, err := comm.Recv(t.ctx, t.world, ack, 0, ackTag)
			return err
		}
		for _, block := range t.dstBlocks[1:] {
			got, err := comm.Recv(t.ctx, t.world, block, comm.AnySource, comm.AnyTag)
			if err != nil {
				return err
			}
			if err := comm.Send(t.ctx, t.world, ack, got.Source, ackTag); err != nil {
				return err
			}
		}
		return nil
	}
	return nil
}

func checkServed(t *trial) error {
	for rank := 1; t.self == 0 && rank < t.size; rank++ {
		if !slices.ContainsFunc(t.dstBlocks[1:], func(got []byte) bool { return t.checkCopy(got, rank, 0) == nil }) {
			return fmt.Errorf("wrong result: no message holds the data of rank %d", rank)
		}
	}
	return nil
}

// sumParts starts an Iallreduce for each part, and then waits for them all.
func sumParts(t *trial) error {
	n, requests := t.Bytes/wordSize, make([]comm.Request, inFlight)
	t.call = func(t *trial) error {
		for i := range requests {
			requests[i] = coll.Iallreduce(t.world, t.dstFloats[i*n:][:n], t.srcFloats[i*n:][:n], coll.Sum)
		}
		return comm.WaitAll(t.ctx, requests...)
	}
	return nil
}
