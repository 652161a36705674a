package flat

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
)

// Bundles go up and down a tree: a binomial one or, among few members, one in
// which all are the root's children.
//
// Cost: p-1 messages in all. They take ⌈log₂ p⌉ rounds, and the root has as many
// peers; or one round, and it has p-1.

// A family is a member's place in such a tree. Its first child is one place on,
// and each child's subtree ends where the next begins, or at reach.
type family struct {
	parent, reach int
	binomial      bool
}

func familyOf(t *collective.Team, root int) family {
	switch shape := t.Shape(); {
	case shape.BundleTree() == choose.Binomial:
		parent, reach := tree(t, root)
		return family{parent, reach, true}
	case t.Rank == root:
		return family{parent: collective.Nobody, reach: t.Size}
	}
	return family{parent: root, reach: 1}
}

// next is the distance to the child after the one at that distance.
func (f family) next(distance int) int {
	if f.binomial {
		return 2 * distance
	}
	return distance + 1
}

// inherit replaces held with the parent's bundle, if there is a parent.
func (f family) inherit(ctx context.Context, t *collective.Team, held *collective.Bundle) error {
	if f.parent == collective.Nobody {
		return nil
	}
	t.StartRecvBundle(f.parent, held.Empty())
	return t.Complete(ctx)
}

// GatherBundles adds everyone's parcels to root's.
func GatherBundles(ctx context.Context, t *collective.Team, held *collective.Bundle, root int) error {
	f := familyOf(t, root)
	for distance := 1; distance < f.reach; distance = f.next(distance) {
		t.StartRecvBundle(t.After(t.Rank, distance), held)
		if err := t.Complete(ctx); err != nil {
			return err
		}
	}
	return t.Send(ctx, held.Bytes(), f.parent)
}

// ScatterBundles takes each of root's parcels to the member that stands for its
// receiver. A member also keeps those that it has passed on.
func ScatterBundles(ctx context.Context, t *collective.Team, held *collective.Bundle, root int) error {
	f := familyOf(t, root)
	if err := f.inherit(ctx, t, held); err != nil {
		return err
	}
	outgoing := t.Outgoing()
	for distance := 1; distance < f.reach; distance = f.next(distance) {
		start := len(outgoing.Bytes())
		for parcel := range held.All {
			member := t.MemberOf(parcel.To)
			if way := t.After(member, -t.Rank); member != collective.Nobody && distance <= way && way < f.next(distance) {
				outgoing.Add(parcel)
			}
		}
		t.StartSend(t.After(t.Rank, distance), outgoing.Bytes()[start:])
	}
	return t.Complete(ctx)
}

// BcastBundle gives everyone root's parcels, in place of their own.
func BcastBundle(ctx context.Context, t *collective.Team, held *collective.Bundle, root int) error {
	f := familyOf(t, root)
	if err := f.inherit(ctx, t, held); err != nil {
		return err
	}
	for distance := 1; distance < f.reach; distance = f.next(distance) {
		t.StartSend(t.After(t.Rank, distance), held.Bytes())
	}
	return t.Complete(ctx)
}

// ShareBundles is AlltoallBundles in one step, for a team that has a board and bundles that fit a post.
func ShareBundles(ctx context.Context, t *collective.Team, held *collective.Bundle) error {
	posts := t.Parts(collective.Sources, t.Size)
	if err := t.Board.Meet(ctx, held.Bytes(), posts); err != nil {
		return err
	}
	posts[t.Rank] = nil
	held.Empty()
	for _, post := range posts {
		for parcel := range collective.BundleOf(post).All {
			if parcel.To == t.Rank {
				held.Add(parcel)
			}
		}
	}
	return nil
}
