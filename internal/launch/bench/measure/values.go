package measure

import (
	"fmt"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
)

// values are the calls that take and return a value in place of a slice.
var values = []*Operation{
	{Name: "latencyvalue", Pairwise: true, prepare: recordPingPong, check: checkRecord},
	{Name: "allreducevalue", oneWord: true, sums: true, check: checkAllreduce, call: func(t *trial) (err error) {
		t.dstFloats[0], err = coll.AllreduceValue(t.ctx, t.world, t.srcFloats[0], coll.Sum)
		return err
	}},
	{Name: "bcastvalue", RunsAhead: true, oneWord: true, check: checkBcast, call: func(t *trial) (err error) {
		word := &words[uint64](t.src)[0]
		*word, err = coll.BcastValue(t.ctx, t.world, *word, t.root)
		return err
	}},
}

// record holds a string, so it has to be encoded. MPI has no such call.
type record struct {
	Seed uint64
	Rank int
	Text string // the sender's src
}

func recordPingPong(t *trial) error {
	peer := t.otherEnd()
	t.alternate(func(t *trial) error {
		return comm.SendValue(t.ctx, t.world, record{t.seed(t.self), t.self, text(t.src)}, peer, dataTag)
	}, func(t *trial) (err error) {
		t.received, _, err = comm.RecvValue[record](t.ctx, t.world, peer, dataTag)
		return err
	})
	return nil
}

func checkRecord(t *trial) error {
	peer, got := t.otherEnd(), t.received
	if peer == comm.NoRank {
		return nil
	}
	if got.Seed != t.seed(peer) || got.Rank != peer || len(got.Text) != t.Bytes {
		return fmt.Errorf("wrong result: seed %d, rank %d and %d bytes, not %d, %d and %d",
			got.Seed, got.Rank, len(got.Text), t.seed(peer), peer, t.Bytes)
	}
	return t.checkCopy([]byte(got.Text), peer, 0)
}
