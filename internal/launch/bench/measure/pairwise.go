package measure

import "github.com/shmcomm/shmcomm/comm"

const (
	window  = 64      // messages in flight in the bandwidth tests, as in OSU's
	backlog = 100_000 // unmatched messages
)

const (
	dataTag = iota
	ackTag
	backlogTag
	leftwardTag
	rightwardTag
)

var pairwise = []*Operation{
	{Name: "latency", Pairwise: true, prepare: pingPong, check: checkEnds},
	{Name: "wildcard", Pairwise: true, prepare: wildcardPingPong, check: checkEnds},
	{Name: "exchange", Pairwise: true, prepare: exchange, check: checkEnds},
	{Name: "bw", Pairwise: true, prepare: oneWay, check: checkOneWay},
	{Name: "window", Pairwise: true, windowed: true, prepare: oneWay, check: checkOneWay},
	{Name: "bibw", Pairwise: true, prepare: bothWays, check: checkEnds},
	{Name: "rate", Pairwise: true, prepare: allPairs, check: func(t *trial) error {
		if pairs := t.size / 2; t.self >= t.size-pairs {
			return t.checkCopy(t.dst, t.self-(t.size-pairs), 0)
		}
		return nil
	}},
	{Name: "backlog", Pairwise: true, prepare: pingPongPastBacklog, check: checkEnds},
}

// otherEnd pairs the first rank with the last, which is on another host if any
// is. The ranks between have no partner.
func (t *trial) otherEnd() int {
	switch t.self {
	case 0:
		return t.size - 1
	case t.size - 1:
		return 0
	}
	return comm.NoRank
}

func checkEnds(t *trial) error {
	if peer := t.otherEnd(); peer != comm.NoRank {
		return t.checkCopy(t.dst, peer, 0)
	}
	return nil
}

func checkOneWay(t *trial) error {
	for i := 0; t.self == t.size-1 && i*t.Bytes < len(t.dst); i++ {
		if err := t.checkCopy(t.dst[i*t.Bytes:][:t.Bytes], 0, 0); err != nil {
			return err
		}
	}
	return nil
}

func idle(*trial) error { return nil }

func pingPong(t *trial) error {
	t.bounce(t.otherEnd(), dataTag)
	return nil
}

func wildcardPingPong(t *trial) error {
	t.bounce(comm.AnySource, comm.AnyTag)
	return nil
}

func exchange(t *trial) error {
	peer := t.otherEnd()
	t.timed = t.self == 0
	if t.call = idle; peer != comm.NoRank {
		t.call = func(t *trial) error {
			_, err := comm.Sendrecv(t.ctx, t.world, t.dst, peer, t.src, peer, dataTag)
			return err
		}
	}
	return nil
}

// bounce makes a call one round trip of src, received with the given source and tag.
func (t *trial) bounce(from, tag int) {
	peer := t.otherEnd()
	t.alternate(func(t *trial) error {
		return comm.Send(t.ctx, t.world, t.src, peer, dataTag)
	}, func(t *trial) error {
		_, err := comm.Recv(t.ctx, t.world, t.dst, from, tag)
		return err
	})
}

// alternate makes a call one round trip between the ends, which rank 0 begins.
func (t *trial) alternate(send, receive func(*trial) error) {
	t.messages, t.timed, t.roundTrip = 2, t.self == 0, true
	first, second := send, receive
	switch t.otherEnd() {
	case comm.NoRank:
		first, second = idle, idle
	case 0:
		first, second = receive, send
	}
	t.call = func(t *trial) error {
		if err := first(t); err != nil {
			return err
		}
		return second(t)
	}
}

// pingPongPastBacklog makes every receive find its message behind many others
// from the same sender.
func pingPongPastBacklog(t *trial) error {
	peer, filler := t.otherEnd(), make([]byte, wordSize)
	for range backlog {
		if err := comm.Send(t.ctx, t.world, filler, peer, backlogTag); err != nil {
			return err
		}
	}
	t.finish = func() error {
		for range backlog {
			if _, err := comm.Recv(t.ctx, t.world, filler, peer, backlogTag); err != nil {
				return err
			}
		}
		return nil
	}
	return pingPong(t)
}

func oneWay(t *trial) error {
	t.messages, t.timed = window, t.self == 0
	t.stream(t.otherEnd(), t.self == 0, t.self != 0)
	return nil
}

func bothWays(t *trial) error {
	t.messages, t.timed = 2*window, t.self == 0
	t.stream(t.otherEnd(), true, true)
	return nil
}

// allPairs has the first half of the ranks stream to the second half.
func allPairs(t *trial) error {
	pairs := t.size / 2
	distance := t.size - pairs
	t.messages, t.timed = pairs*window, t.self < pairs
	switch {
	case t.self < pairs:
		t.stream(t.self+distance, true, false)
	case t.self >= distance:
		t.stream(t.self-distance, false, true)
	default:
		t.call = idle
	}
	return nil
}

// stream makes a call one window of messages. A rank that only sends then waits
// to hear that they have all arrived.
func (t *trial) stream(peer int, sends, receives bool) {
	if peer == comm.NoRank {
		t.call = idle
		return
	}
	room, ack := make([]comm.Request, 0, 2*window), make([]byte, 1)
	step := 0 // from one receive's buffer to the next
	if t.op.windowed {
		step = t.Bytes
	}
	t.call = func(t *trial) error {
		requests := room
		for i := 0; receives && i < window; i++ {
			requests = append(requests, comm.Irecv(t.world, t.dst[i*step:][:t.Bytes], peer, dataTag))
		}
		for i := 0; sends && i < window; i++ {
			requests = append(requests, comm.Isend(t.world, t.src, peer, dataTag))
		}
		err := comm.WaitAll(t.ctx, requests...)
		if err != nil || sends && receives {
			return err
		}
		if receives {
			return comm.Send(t.ctx, t.world, ack, peer, ackTag)
		}
		_, err = comm.Recv(t.ctx, t.world, ack, peer, ackTag)
		return err
	}
}
