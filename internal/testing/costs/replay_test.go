package costs

import (
	"errors"

	"github.com/shmcomm/shmcomm/internal/collective"
)

// A cost is what one call asks of the network.
type cost struct {
	rounds  int // the longest chain of messages between hosts, of which each waits for the last
	bytes   int // the most that a host sends, frames' heads aside
	sockets int // the most that a host uses
}

type pair struct{ from, to int }

// A replay works out a call's cost from what each rank did in it.
type replay struct {
	hosts  int // rank r is on host r mod hosts
	events [][]collective.Event

	clocks   [][]int        // for each rank, the rounds behind it before each event so far, and now
	inFlight map[pair][]int // the rounds behind each message, once it has arrived
	expected [][]int        // for each rank, the senders in its batch
}

func costOf(hosts int, events [][]collective.Event) (c cost, links map[pair]bool, err error) {
	r := replay{hosts: hosts, events: events, inFlight: map[pair][]int{}, expected: make([][]int, len(events))}
	for range events {
		r.clocks = append(r.clocks, []int{0})
	}
	for moved := true; moved; {
		moved = false
		for rank := range events {
			for r.advance(rank) {
				moved = true
			}
		}
	}

	links = map[pair]bool{}
	bytes, sockets := make([]int, hosts), make([]int, hosts)
	for rank, own := range events {
		if len(r.clocks[rank]) <= len(own) {
			return c, nil, errors.New("a rank waits for what no other did")
		}
		c.rounds = max(c.rounds, r.clocks[rank][len(own)])
		for _, e := range own {
			if e.Action != collective.Completes && r.apart(rank, e.Peer) {
				bytes[rank%hosts] += e.Bytes
				if !links[pair{rank, e.Peer}] {
					links[pair{rank, e.Peer}] = true
					sockets[rank%hosts]++
				}
			}
		}
		c.bytes, c.sockets = max(c.bytes, bytes[rank%hosts]), max(c.sockets, sockets[rank%hosts])
	}
	return c, links, nil
}

func (r *replay) apart(a, b int) bool { return a%r.hosts != b%r.hosts }

// advance replays a rank's next event, if there is one and all that it waits for has happened.
func (r *replay) advance(rank int) bool {
	next := len(r.clocks[rank]) - 1
	if next == len(r.events[rank]) {
		return false
	}
	e := r.events[rank][next]
	now, ready := r.afterStep(rank, e.Step)
	if !ready {
		return false
	}
	now = max(now, r.clocks[rank][next])
	switch e.Action {
	case collective.StartsSend:
		arrival := now
		if r.apart(rank, e.Peer) {
			arrival++
		}
		r.inFlight[pair{rank, e.Peer}] = append(r.inFlight[pair{rank, e.Peer}], arrival)
	case collective.StartsRecv:
		r.expected[rank] = append(r.expected[rank], e.Peer)
	case collective.Completes:
		needed := map[pair]int{}
		for _, from := range r.expected[rank] {
			p := pair{from, rank}
			if needed[p]++; needed[p] > len(r.inFlight[p]) {
				return false
			}
		}
		for p, n := range needed {
			now, r.inFlight[p] = max(now, r.inFlight[p][n-1]), r.inFlight[p][n:]
		}
		r.expected[rank] = nil
	}
	r.clocks[rank] = append(r.clocks[rank], now)
	return true
}

// afterStep is the rounds behind a rank that has made a step on its board, taking
// it to have read every neighbor's post. It is not ready until all have posted.
func (r *replay) afterStep(rank int, step uint64) (now int, ready bool) {
	for neighbor := rank % r.hosts; neighbor < len(r.events); neighbor += r.hosts {
		before := 0
		for before < len(r.events[neighbor]) && r.events[neighbor][before].Step < step {
			before++
		}
		if before >= len(r.clocks[neighbor]) {
			return 0, false
		}
		now = max(now, r.clocks[neighbor][before])
	}
	return now, true
}
