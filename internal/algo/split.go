package algo

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A bid is what each rank brings to a split. A new group takes the id of its
// rank 0, and on each host the board of its lowest rank there.
type bid struct {
	color, key int64
	id         uint64
	board      int64
}

// maxName keeps the names of groups derived from each other from growing for ever.
const maxName = 120

// Split makes a group of the ranks with this color, ordered by key and then by
// rank, or returns nil for a negative color. Label is added to its name.
func Split(ctx context.Context, g *engine.Group, color, key int, label string) (*engine.Group, error) {
	mine, bids := bid{int64(color), int64(key), engine.RandomID(), g.NewGroupBoard()}, make([]bid, g.Size())
	if err := Allgather(ctx, g, sys.Bytes(bids), sys.BytesOf(&mine)); err != nil {
		return nil, err
	}
	if color < 0 {
		return Confirm(ctx, g, nil, nil)
	}
	var ranks []int
	for rank, b := range bids {
		if b.color == mine.color {
			ranks = append(ranks, rank)
		}
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(bids[a].key, bids[b].key) })
	boards := make([]int64, len(ranks))
	for i, rank := range ranks {
		boards[i] = bids[rank].board
	}
	name := g.Name() + "." + label
	if len(name) > maxName {
		name = "..." + name[len(name)-maxName:]
	}
	derived, err := g.Derive(bids[ranks[0]].id, name, ranks, boards)
	return Confirm(ctx, g, derived, err)
}

// A Refusal is a failure that every rank has agreed on, so that it need not
// break the group.
type Refusal struct{ error }

func (r Refusal) Unwrap() error { return r.error }

// Confirm waits until every rank of g has made its new group, which none may
// use before then. If any could not, all get a Refusal with the same text.
func Confirm(ctx context.Context, g *engine.Group, derived *engine.Group, failure error) (*engine.Group, error) {
	err := Agree(ctx, g, failure)
	if err != nil && derived != nil {
		derived.Close()
		derived = nil
	}
	return derived, err
}

// agreedKinds are the kinds of error that survive Agree.
var agreedKinds = []error{fault.ErrInvalid, fault.ErrPeerGone, fault.ErrClosed, context.Canceled, context.DeadlineExceeded}

// Agree returns nil on all ranks, or on all a Refusal with the lowest rank's failure.
func Agree(ctx context.Context, g *engine.Group, failure error) error {
	const firstKind = 2 // 0 is success, and 1 a failure of no kind
	var mine byte
	var text []byte
	if failure != nil {
		kind := slices.IndexFunc(agreedKinds, func(kind error) bool { return errors.Is(failure, kind) })
		mine, text = byte(firstKind+kind), []byte(failure.Error())
	}
	all := make([]byte, g.Size())
	if err := Allgather(ctx, g, all, []byte{mine}); err != nil {
		return err
	}
	first := slices.IndexFunc(all, func(b byte) bool { return b != 0 })
	if first < 0 {
		return nil
	}
	text, err := BcastBlob(ctx, g, text, first)
	switch kind := int(all[first]) - firstKind; {
	case err != nil:
		return err
	case first == g.Rank():
		return Refusal{failure}
	case kind >= 0:
		return Refusal{fault.New(agreedKinds[kind], "%s", text)}
	default:
		return Refusal{errors.New(string(text))}
	}
}
