package array

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/shmcomm/shmcomm/internal/collective"
)

// A Plan is one rank's share in moving cells from a source array to a destination.
//
// The cells for one peer go in as few messages as its limit allows, and that limit
// keeps each eager. Both ends list the cells between them in one order, and so cut
// and join them alike.
type Plan struct {
	Sent int // bytes, to other ranks

	local  func()  // makes the copies within this rank; nil if there are none
	rounds []round // at least one
	room   int     // for the packed messages of any one round

	dst, src []byte // of the move in progress, for the packers
}

// A round is messages that are in flight together.
type round struct{ sends, receives []*message }

// A message is boxes one after another, or else part of a list.
type message struct {
	peer, size int
	at         int // where it starts in its array, or scattered
	values     int // as in a collective.Part
	list       run
	packFirst  bool      // in private memory, and not in a lane
	place      float64   // how far through its box the first slab lies, from 0 to 1
	boxes      []copying // from the source to the message, or from that to the destination
	packer     collective.Packer
}

// scattered is the place of cells that do not lie in their array as they travel.
const scattered = -1

// A Side is the source or the destination of a redistribution.
type Side struct {
	Memory Box                // what this rank's buffer holds
	Block  func(rank int) Box // what a rank gives or gets; no two give the same cell
}

// Redistribution plans the move of every cell that is in a block of both sides.
func Redistribution(g *collective.Group, dst, src Side) *Plan {
	b, me := newBuilder(g, dst.Memory, src.Memory), g.Rank()
	gets, gives := dst.Block(me), src.Block(me)
	for rank := range g.Size() {
		in := intersect(gets, src.Block(rank))
		if rank == me {
			b.keep(in, in)
			continue
		}
		b.receive(rank, in, math.MaxInt)
		b.send(rank, intersect(gives, dst.Block(rank)), math.MaxInt)
	}
	return b.plan(window)
}

const (
	// window is how many messages a round has for one peer, which bounds the memory that a move needs.
	window    = 4
	allAtOnce = math.MaxInt32
)

type builder struct {
	group           *collective.Group
	dst, src        Box // the memory of each
	sends, receives map[int][]*message
	local           []copying
}

func newBuilder(g *collective.Group, dst, src Box) *builder {
	return &builder{group: g, dst: dst, src: src, sends: map[int][]*message{}, receives: map[int][]*message{}}
}

// keep adds a copy within this rank.
func (b *builder) keep(dst, src Box) {
	if dst.Bytes() > 0 {
		b.local = append(b.local, newCopying(&b.dst, &dst, &b.src, &src))
	}
}

// send and receive cut a box for a neighbor into messages of at most wish bytes.
func (b *builder) send(peer int, box Box, wish int) {
	b.add(b.sends, peer, box, wish, func(slab *Box, offset int) copying {
		c := newCopying(slab, slab, &b.src, slab)
		c.dst = offset
		return c
	})
}

func (b *builder) receive(peer int, box Box, wish int) {
	b.add(b.receives, peer, box, wish, func(slab *Box, offset int) copying {
		c := newCopying(&b.dst, slab, slab, slab)
		c.src = offset
		return c
	})
}

func (b *builder) add(messages map[int][]*message, peer int, box Box, wish int, copyingOf func(slab *Box, offset int) copying) {
	limit := max(b.group.PartLimit(peer, wish), 1)
	slabs := box.Cut(limit)
	for i := range slabs.Count {
		slab, list := slabs.At(i), messages[peer]
		if len(list) == 0 || list[len(list)-1].size+slab.Bytes() > limit {
			list = append(list, &message{peer: peer, place: float64(i) / float64(slabs.Count)})
			messages[peer] = list
		}
		m := list[len(list)-1]
		m.boxes = append(m.boxes, copyingOf(&slab, m.size))
		m.size += slab.Bytes()
		if first := &m.boxes[0]; len(m.boxes) == 1 && len(first.loops) == 0 {
			m.at = first.dst + first.src // its offset in the message is 0
		} else {
			m.at = scattered
		}
	}
}

// plan deals the messages into rounds, with up to perRound each way for each peer.
func (b *builder) plan(perRound int) *Plan {
	p := &Plan{rounds: make([]round, 1)}
	if local := b.local; local != nil {
		p.local = func() {
			for i := range local {
				local[i].do(p.dst, p.src)
			}
		}
	}
	peers := slices.AppendSeq(slices.Collect(maps.Keys(b.sends)), maps.Keys(b.receives))
	// Each rank starts with those after it, so that not all send to the same one first.
	distance := func(peer int) int { return Wrap(peer-b.group.Rank(), b.group.Size()) }
	slices.SortFunc(peers, func(x, y int) int { return distance(x) - distance(y) })
	for _, peer := range slices.Compact(peers) {
		sends, receives := slices.Collect(slices.Chunk(b.sends[peer], perRound)), slices.Collect(slices.Chunk(b.receives[peer], perRound))
		rounds := max(len(sends), len(receives))
		for i := range rounds {
			if i == len(p.rounds) {
				p.rounds = append(p.rounds, round{})
			}
			r := &p.rounds[i]
			r.sends = append(r.sends, turn(sends, peer, i, rounds)...)
			r.receives = append(r.receives, turn(receives, peer, i, rounds)...)
		}
	}
	for _, r := range p.rounds {
		for _, m := range r.sends {
			p.Sent += m.size
		}
		room := 0
		for _, m := range slices.Concat(r.sends, r.receives) {
			if m.at == scattered {
				room += m.size
				m.packer = p.packerOf(m)
			}
		}
		p.room = max(p.room, room)
	}
	return p
}

// interleave has each round go through all its boxes side by side. Both ends of a
// message give it the same place, so they still agree on the order.
func (p *Plan) interleave() *Plan {
	byPlace := func(a, b *message) int { return cmp.Compare(a.place, b.place) }
	for _, r := range p.rounds {
		slices.SortStableFunc(r.sends, byPlace)
		slices.SortStableFunc(r.receives, byPlace)
	}
	return p
}

// turn is what goes one way between two ranks in one of their rounds. If only the other way
// has more to come, an empty message keeps that sender from running ahead of its receiver.
func turn(rounds [][]*message, peer, i, count int) []*message {
	switch {
	case i < len(rounds):
		return rounds[i]
	case i < count-1:
		return []*message{{peer: peer}}
	}
	return nil
}

func (p *Plan) packerOf(m *message) collective.Packer {
	return collective.Packer{
		Pack: func(packed []byte) {
			for i := range m.boxes {
				m.boxes[i].do(packed, p.src)
			}
		},
		Unpack: func(packed []byte) {
			for i := range m.boxes {
				m.boxes[i].do(p.dst, packed)
			}
		},
	}
}
