package measure

import "github.com/shmcomm/shmcomm/comm"

// neighbourly operations have every rank exchange with the ranks beside it in a ring.
var neighbourly = []*Operation{
	{Name: "sendrecv", Pairwise: true, prepare: shift, check: checkShift},
	{Name: "halo", Pairwise: true, parts: 2, prepare: bothEdges, check: checkHalo},
}

func (t *trial) neighbours() (left, right int) {
	return (t.self + t.size - 1) % t.size, (t.self + 1) % t.size
}

func shift(t *trial) error {
	left, right := t.neighbours()
	t.call = func(t *trial) error {
		_, err := comm.Sendrecv(t.ctx, t.world, t.dst, left, t.src, right, dataTag)
		return err
	}
	return nil
}

func checkShift(t *trial) error {
	left, _ := t.neighbours()
	return t.checkCopy(t.dst, left, 0)
}

// bothEdges keeps the left edge in a buffer's first block, and the right in its second.
// The tags tell the edges apart where one rank is both neighbours.
func bothEdges(t *trial) error {
	left, right := t.neighbours()
	requests := make([]comm.Request, 4)
	t.call = func(t *trial) error {
		requests[0] = comm.Irecv(t.world, t.dst[:t.Bytes], left, rightwardTag)
		requests[1] = comm.Irecv(t.world, t.dst[t.Bytes:], right, leftwardTag)
		requests[2] = comm.Isend(t.world, t.src[t.Bytes:], right, rightwardTag)
		requests[3] = comm.Isend(t.world, t.src[:t.Bytes], left, leftwardTag)
		return comm.WaitAll(t.ctx, requests...)
	}
	return nil
}

func checkHalo(t *trial) error {
	left, right := t.neighbours()
	if err := t.checkCopy(t.dst[:t.Bytes], left, 1); err != nil {
		return err
	}
	return t.checkCopy(t.dst[t.Bytes:], right, 0)
}
