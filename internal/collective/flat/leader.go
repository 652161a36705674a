package flat

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// Leader: on a board, posts go up a tree to member 0, and whoever wants the
// result reads that one post. A member reads its children's posts before it
// makes its own, so the whole tree takes one step.
//
// Cost: under 2p posts are read where direct reads p², and about
// choose.FanIn × log p of them one after another.

// hearFromLeader reads member 0's post, which says that every member has made its own.
func hearFromLeader(ctx context.Context, t *collective.Team, step uint64) ([]byte, error) {
	data, err := t.Board.Read(ctx, 0, step)
	if err == nil {
		t.Board.AllPosted(step)
	}
	return data, err
}

// LeaderBarrier calls meanwhile, if not nil, on member 0 once all have arrived.
func LeaderBarrier(ctx context.Context, t *collective.Team, meanwhile func() error) error {
	err := arrive(ctx, t)
	if err == nil && t.Rank == 0 && meanwhile != nil {
		err = meanwhile()
	}
	if err != nil {
		return err
	}
	if t.Board == nil {
		return Bcast(ctx, t, nil, 0)
	}
	step, err := t.Board.Share(ctx, nil)
	if err == nil {
		_, err = hearFromLeader(ctx, t, step)
	}
	return err
}

// arrive returns on member 0 once all have called it, provided that on a board they then post.
func arrive(ctx context.Context, t *collective.Team) error {
	if t.Board == nil {
		return linearGather(ctx, t, func(int) []byte { return nil }, nil, 0)
	}
	for _, child := range t.Trees().ByCache {
		if _, err := t.Board.Read(ctx, child, t.Board.Step()+1); err != nil {
			return err
		}
	}
	return nil
}

// leaderReduce leaves the result with one member of the board, or with all.
func leaderReduce(ctx context.Context, t *collective.Team, dst, src []byte, op *reduce.Op, root int) error {
	b := t.Board
	children, regroups := childrenFor(t, len(src), op)
	for piece := range Cut(len(src), b.Room, op.Element).All {
		partial, err := b.Prepare(ctx, piece.Len())
		if err == nil {
			err = foldChildren(ctx, t, partial, piece.Of(src), op, children, regroups)
		}
		if err != nil {
			return err
		}
		step := b.Post()
		if root == All || root == b.Rank {
			result, err := hearFromLeader(ctx, t, step)
			if err != nil {
				return err
			}
			copy(piece.Of(dst), result)
		}
	}
	return nil
}

// childrenFor picks the tree for a reduction of that size, and says whether it needs foldSubtrees.
func childrenFor(t *collective.Team, size int, op *reduce.Op) (children []int, regroups bool) {
	switch trees, shape := t.Trees(), t.Shape(); {
	case op.Code == reduce.SumInOrder || op.IsNarrow():
		return trees.Flat, false
	case op.Exact:
		return trees.ByCache, false
	case shape.Crowded: // each level would cost a round of the scheduler
		return trees.Flat, shape.Regroups(size, op)
	default:
		return trees.ByRank, false
	}
}

// foldChildren sets partial to own combined with what lies below this member in the tree.
func foldChildren(ctx context.Context, t *collective.Team, partial, own []byte, op *reduce.Op, children []int, regroups bool) error {
	b := t.Board
	sources := t.Parts(collective.Sources, 1+len(children))
	for i, child := range children {
		var err error
		if sources[1+i], err = b.Read(ctx, child, b.Step()+1); err != nil {
			return err
		}
	}
	if sources[0] = own; regroups {
		sources = foldSubtrees(t, sources, op)
	}
	op.Fold(partial, sources)
	sources[0] = nil // it would keep the caller's buffer alive
	return nil
}

// foldSubtrees does on one member what the lower levels of Trees.ByRank would, so that floats come out the same.
func foldSubtrees(t *collective.Team, sources [][]byte, op *reduce.Op) [][]byte {
	for size := len(sources[0]); len(sources) > choose.FanIn; {
		groups := (len(sources) + choose.FanIn - 1) / choose.FanIn
		scratch := t.Scratch(collective.Partial, groups*size)
		for i := range groups {
			op.Fold(Block(scratch, i, size), sources[i*choose.FanIn:min((i+1)*choose.FanIn, len(sources))])
			sources[i] = Block(scratch, i, size)
		}
		sources = sources[:groups]
	}
	return sources
}

// leaderGather puts member i's src in block i of one member's dst, or of
// everyone's. All the blocks together must fit in a post.
func leaderGather(ctx context.Context, t *collective.Team, dst, src []byte, root int) error {
	b, trees, size := t.Board, t.Trees(), len(src)
	blocks, err := b.Prepare(ctx, trees.Gathered*size)
	if err != nil {
		return err
	}
	copy(blocks, src)
	for _, child := range trees.ForGather {
		data, err := b.Read(ctx, child, b.Step()+1)
		if err != nil {
			return err
		}
		copy(blocks[(child-b.Rank)*size:], data)
	}
	step := b.Post()
	if root == All || root == b.Rank {
		blocks, err = hearFromLeader(ctx, t, step)
		copy(dst, blocks)
	}
	return err
}
