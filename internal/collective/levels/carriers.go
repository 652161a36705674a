package levels

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/flat"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// Carriers: on each host, one rank carries all that passes between that host and
// a given rank. The ranks are dealt out to a host's own in turn, starting with
// themselves, so all share the network evenly however many each host has.
//
// Cost, on h hosts of m ranks: one round for each piece, in which a rank
// exchanges a message with h-1 peers, where pairwise has m times as many; and h
// steps on the board. A ReduceScatter also sends 1/m of the bytes.

// fromHere is the rank that many places after this host's first, in the topology's order.
func fromHere(x *collective.Context, places int) int {
	topology := x.Comm().Topology()
	return topology.Order[(topology.ByHost.Start[topology.ByHost.MemberOf[x.Rank()]]+places)%x.Size()]
}

// A deal is this rank's view of who carries for whom.
type deal struct {
	x     *collective.Context
	host  collective.Team
	here  int // its host, in the topology's ByHost
	turns int // the most ranks that a member of its host serves
}

func dealOf(x *collective.Context) deal {
	host := x.Level(0, 0)
	return deal{x, host, int(x.Comm().Topology().ByHost.MemberOf[x.Rank()]), (x.Size() + host.Size - 1) / host.Size}
}

// served is the rank that a member of this host was dealt at a turn, or Nobody.
func (d *deal) served(member, turn int) int {
	if places := turn*d.host.Size + member; places < d.x.Size() {
		return fromHere(d.x, places)
	}
	return collective.Nobody
}

// carrier is the rank of a host that serves this one.
func (d *deal) carrier(host int) int {
	topology := d.x.Comm().Topology()
	start, ranks := topology.ByHost.Start, topology.On(host)
	return ranks[d.x.Everyone().After(start[d.here]+d.host.Rank, -start[host])%len(ranks)]
}

// eachServed starts a message with each rank that this one serves elsewhere, of that turn's block of buf.
func (d *deal) eachServed(begin func(rank int, block []byte), buf []byte) {
	for turn := 1; turn < d.turns; turn++ {
		if rank := d.served(d.host.Rank, turn); rank != collective.Nobody {
			begin(rank, flat.Block(buf, turn, len(buf)/d.turns))
		}
	}
}

// carriedAlltoall sends a rank's blocks for a host to its carrier there, which hands them out.
func carriedAlltoall(ctx context.Context, x *collective.Context, dst, src []byte) error {
	d, shape, topology, size := dealOf(x), x.Comm().Shape(), x.Comm().Topology(), len(src)/x.Size()
	everyone, onHost, start := x.Everyone(), d.host.Shape(), topology.ByHost.Start
	for piece := range flat.Cut(size, shape.CarriedPiece()/shape.Most, 1).All {
		length, ordered := piece.Len(), src
		carried := x.Scratch(collective.BetweenLevels, d.turns*d.host.Size*length)
		d.eachServed(everyone.StartRecv, carried)
		if !topology.Contiguous || length < size {
			ordered = x.Scratch(collective.Packed, x.Size()*length)
			for i, rank := range topology.Order {
				copy(flat.Block(ordered, i, length), piece.Of(flat.Block(src, rank, size)))
			}
		}
		for i := 1; i < shape.Hosts; i++ {
			host := (d.here + i) % shape.Hosts
			everyone.StartSend(d.carrier(host), ordered[start[host]*length:start[host+1]*length])
		}
		err := x.Complete(ctx)
		for turn := 0; err == nil && turn < d.turns; turn++ {
			into := func(member int) []byte {
				if rank := d.served(member, turn); rank != collective.Nobody {
					return piece.Of(flat.Block(dst, rank, size))
				}
				return nil
			}
			from := func(member int) []byte {
				switch {
				case turn == 0:
					return flat.Block(ordered, start[d.here]+member, length)
				case d.served(d.host.Rank, turn) == collective.Nobody:
					return nil
				}
				return flat.Block(carried, turn*d.host.Size+member, length)
			}
			err = flat.AlltoallvBy(ctx, &d.host, onHost.Alltoallv(), into, from)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// carriedReduceScatter has a rank's carriers reduce their hosts' operands for
// it. It folds what they send in the order of the hosts.
func carriedReduceScatter(ctx context.Context, x *collective.Context, dst, src []byte, op *reduce.Op) error {
	d, shape, everyone := dealOf(x), x.Comm().Shape(), x.Everyone()
	for piece := range flat.Cut(len(dst), shape.CarriedPiece(), op.Element).All {
		length := piece.Len()
		carried := x.Scratch(collective.BetweenLevels, d.turns*length)
		for turn := range d.turns {
			operand := func(member int) []byte {
				if rank := d.served(member, turn); rank != collective.Nobody {
					return piece.Of(flat.Block(src, rank, len(dst)))
				}
				return nil
			}
			partial := flat.Block(carried, turn, length)[:len(operand(d.host.Rank))]
			if err := flat.ReduceScatterParts(ctx, &d.host, partial, operand, length, op); err != nil {
				return err
			}
		}
		incoming, sources := x.Scratch(collective.Incoming, shape.Hosts*length), x.Parts(collective.Sources, shape.Hosts)
		for host := range sources {
			if sources[host] = carried[:length]; host != d.here {
				sources[host] = flat.Block(incoming, host, length)
				everyone.StartRecv(d.carrier(host), sources[host])
			}
		}
		d.eachServed(everyone.StartSend, carried)
		if err := x.Complete(ctx); err != nil {
			return err
		}
		op.Fold(piece.Of(dst), sources)
	}
	return nil
}
