package levels

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/collective/flat"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// Relay: short parts travel as parcels, in bundles that other ranks pass on. The
// way depends on no length, and each receiver checks what its parcels say, so
// ranks that disagree on a length find out. Long parts then follow, between ranks
// that are known to agree. In two levels, only one speaker of each host relays.
//
// Cost: that of the bundles' algorithm among the hosts, with choose.ParcelLabel
// bytes more for each part. Long parts add that of pairwise or, in an
// Allgatherv, of dissemination.

// relays reports whether a pick for a gather, a scatter, an Allgatherv or an all-to-all means a relay.
func relays(a choose.Algorithm) bool {
	return a&(choose.TwoLevel|choose.Binomial|choose.Doubling|choose.Bruck) != 0
}

type relay struct {
	x     *collective.Context
	pick  choose.Algorithm
	limit int // the longest part that travels in its parcel
	held  *collective.Bundle
}

func relayOf(x *collective.Context, a choose.Algorithm) relay {
	return relay{x, a, x.Comm().Shape().RelayLimit(), x.Bundle()}
}

func (r relay) byHost() bool { return r.pick == choose.TwoLevel }

// An inbox is where a rank's parts arrive.
type inbox struct {
	part func(from int) []byte
	// prepare, if not nil, makes the part whose length only the sender knew.
	prepare func(from, length int)
}

// keep delivers the part that a rank has for itself.
func (in inbox) keep(rank int, src []byte) {
	if in.prepare != nil {
		in.prepare(rank, len(src))
	}
	flat.Place(in.part(rank), src)
}

// pack adds a parcel for one of this rank's parts, and reports whether that is long.
func (r relay) pack(to int, part []byte) (long bool) {
	parcel := collective.Parcel{From: r.x.Rank(), To: to, Length: len(part)}
	if long = len(part) > r.limit; !long {
		parcel.Data = part
	}
	r.held.Add(parcel)
	return long
}

// packEach is pack for every other rank. It reports whether any part is long.
func (r relay) packEach(src func(rank int) []byte) (anyLong bool) {
	for rank := range r.x.Size() {
		if rank != r.x.Rank() && r.pack(rank, src(rank)) {
			anyLong = true
		}
	}
	return anyLong
}

// unpack checks and delivers the parcels that others sent this rank. It reports whether any part is long.
func (r relay) unpack(in inbox) (anyLong bool, err error) {
	for parcel := range r.held.All {
		if parcel.From == r.x.Rank() || parcel.To != r.x.Rank() && parcel.To != collective.Nobody {
			continue
		}
		if in.prepare != nil {
			in.prepare(parcel.From, parcel.Length)
		}
		part := in.part(parcel.From)
		if len(part) != parcel.Length {
			return false, r.x.LengthMismatch(parcel.From, parcel.Length, len(part))
		}
		copy(part, parcel.Data)
		anyLong = anyLong || len(part) > r.limit
	}
	return anyLong, nil
}

// up brings a host's parcels to its speaker.
func (r relay) up(ctx context.Context, root int) error {
	if host := r.x.Level(0, root); r.byHost() && host.Size > 1 {
		return flat.GatherBundles(ctx, &host, r.held, host.Speaker)
	}
	return nil
}

// across returns the team that relays, and whether this rank is in it.
func (r relay) across(root int) (collective.Team, bool) {
	if !r.byHost() {
		return *r.x.Everyone(), true
	}
	t := r.x.Hosts(root, 0)
	return t, t.InComm(t.Rank) == r.x.Rank()
}

// down takes a speaker's parcels to their receivers on its host.
func (r relay) down(ctx context.Context, root int) error {
	if host := r.x.Level(0, root); r.byHost() && host.Size > 1 {
		return flat.ScatterBundles(ctx, &host, r.held, host.Speaker)
	}
	return nil
}

func (r relay) gather(ctx context.Context, dst inbox, src []byte, root int) error {
	everyone := r.x.Everyone()
	long := everyone.Rank != root && r.pack(root, src)
	err := r.up(ctx, root)
	if t, in := r.across(root); in && err == nil {
		err = flat.GatherBundles(ctx, &t, r.held, t.MemberOf(root))
	}
	if long && err == nil {
		err = everyone.Send(ctx, src, root)
	}
	if err != nil || everyone.Rank != root {
		return err
	}
	dst.keep(root, src)
	if long, err = r.unpack(dst); !long {
		return err
	}
	return flat.RecvLong(ctx, everyone, dst.part, r.limit)
}

func (r relay) scatter(ctx context.Context, dst inbox, src func(rank int) []byte, root int) (err error) {
	everyone := r.x.Everyone()
	long := everyone.Rank == root && r.packEach(src)
	if t, in := r.across(root); in {
		err = flat.ScatterBundles(ctx, &t, r.held, t.MemberOf(root))
	}
	if err == nil {
		err = r.down(ctx, root)
	}
	if long && err == nil {
		err = flat.SendLong(ctx, everyone, src, r.limit)
	}
	if err != nil {
		return err
	}
	if everyone.Rank == root {
		dst.keep(root, src(root))
		return nil
	}
	if long, err = r.unpack(dst); !long {
		return err
	}
	return everyone.Recv(ctx, dst.part(root), root)
}

func (r relay) allgather(ctx context.Context, dst inbox, src []byte) error {
	r.limit = r.x.Comm().Shape().AllgatherLimit()
	ownLong := r.pack(collective.Nobody, src)
	err := r.up(ctx, 0)
	if t, in := r.across(0); in && err == nil {
		err = flat.AllgatherBundles(ctx, &t, r.held)
	}
	if host := r.x.Level(0, 0); r.byHost() && err == nil {
		err = flat.BcastBundle(ctx, &host, r.held, 0)
	}
	if err != nil {
		return err
	}
	dst.keep(r.x.Rank(), src)
	if long, err := r.unpack(dst); err != nil || !long && !ownLong {
		return err
	}
	ifLong := func(rank int) []byte {
		if part := dst.part(rank); len(part) > r.limit {
			return part
		}
		return nil
	}
	if r.byHost() {
		return allgatherByLevel(ctx, r.x, ifLong, ifLong(r.x.Rank()))
	}
	return flat.DisseminateParts(ctx, r.x.Everyone(), ifLong)
}

// route takes every rank's parcels to their receivers.
func (r relay) route(ctx context.Context) error {
	if r.pick == choose.Direct && r.x.Size() > 1 {
		return flat.ShareBundles(ctx, r.x.Everyone(), r.held)
	}
	err := r.up(ctx, 0)
	if t, in := r.across(0); in && err == nil {
		err = flat.AlltoallBundles(ctx, &t, r.held)
	}
	if err != nil {
		return err
	}
	return r.down(ctx, 0)
}

func (r relay) alltoall(ctx context.Context, dst inbox, src func(rank int) []byte) error {
	if r.byHost() {
		r.limit = r.x.Comm().Shape().SpeakerLimit()
	}
	sendsLong := r.packEach(src)
	if err := r.route(ctx); err != nil {
		return err
	}
	dst.keep(r.x.Rank(), src(r.x.Rank()))
	if long, err := r.unpack(dst); err != nil || !long && !sendsLong {
		return err
	}
	return flat.PairwiseAlltoall(ctx, r.x.Everyone(), dst.part, src, r.limit+1)
}

// relayedReduceScatter brings each rank its operands, and folds them in rank order.
func relayedReduceScatter(ctx context.Context, x *collective.Context, dst, src []byte, op *reduce.Op) error {
	operands := x.Scratch(collective.BetweenLevels, len(src))
	if err := relayOf(x, choose.Bruck).alltoall(ctx, inbox{part: blocks(operands, len(dst))}, blocks(src, len(dst))); err != nil {
		return err
	}
	sources := x.Parts(collective.Sources, x.Size())
	for rank := range sources {
		sources[rank] = flat.Block(operands, rank, len(dst))
	}
	op.Fold(dst, sources)
	return nil
}
