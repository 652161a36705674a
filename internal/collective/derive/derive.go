// Package derive makes communicators from others. Its functions, Shrink aside, run
// inside a collective on the old one, and fail on all of its ranks or on none.
package derive

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/flat"
	"github.com/shmcomm/shmcomm/internal/collective/levels"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/member"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A bid is what each rank brings to a split. A new group takes the id of its rank 0.
type bid struct {
	color, key int64
	id         uint64
}

// maxName keeps the names of groups derived from each other from growing for ever.
const maxName = 120

func childName(parent *collective.Group, label string) string {
	name := parent.Name() + "." + label
	if len(name) > maxName {
		return "..." + name[len(name)-maxName:]
	}
	return name
}

// Split makes a communicator of the ranks with this color, ordered by key and
// then by rank, or returns nil for a negative color. Stem and detail go into its name.
func Split(ctx context.Context, x *collective.Context, color, key int, stem, detail string) (*collective.Comm, error) {
	parent, label := x.Comm().Group(), x.Comm().Numbered(stem)+detail
	parent.Host().ListSpareRanges()
	mine, bids := bid{int64(color), int64(key), engine.RandomID()}, make([]bid, x.Size())
	if err := levels.Allgather(ctx, x, sys.Bytes(bids), sys.BytesOf(&mine)); err != nil {
		return nil, err
	}
	var ranks []int
	for rank, b := range bids {
		if b.color == mine.color {
			ranks = append(ranks, rank)
		}
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(bids[a].key, bids[b].key) })

	var draft Draft
	if color >= 0 {
		group, err := parent.Derive(bids[ranks[0]].id, childName(parent, label), ranks)
		draft = NewDraft(x, group, err)
	}
	host := x.Level(0, 0)
	offsets := make([]int64, host.Size)
	if err := flat.Allgather(ctx, &host, sys.Bytes(offsets), sys.BytesOf(&draft.Board)); err != nil {
		return nil, draft.Discard(err)
	}
	return draft.Confirm(ctx, x, func(rank int) int64 {
		return offsets[x.Comm().Topology().Levels[0].MemberOf[ranks[rank]]]
	})
}

// A Draft is a communicator that not every rank may have made yet. The zero
// Draft is that of a rank which is to get none.
type Draft struct {
	Board int64 // to be passed to the new communicator's ranks on this host
	comm  *collective.Comm
	err   error
}

// NewDraft takes the results of making a group from x's.
func NewDraft(x *collective.Context, group *member.Group, err error) Draft {
	d := Draft{Board: collective.NoBoard, err: err}
	if err == nil {
		d.comm = x.Comm().Child(group)
		d.Board, d.err = d.comm.CreateBoard()
	}
	return d
}

// Confirm waits until every rank of x has made its communicator, which none may
// use before then. If any could not, all get a Refusal with the same text.
// BoardOf gives the Board of a rank of the new communicator on this host.
func (d Draft) Confirm(ctx context.Context, x *collective.Context, boardOf func(rank int) int64) (*collective.Comm, error) {
	if d.comm != nil && d.err == nil {
		d.err = d.comm.OpenBoard(boardOf(d.comm.BoardOwner()))
	}
	if err := Agree(ctx, x, d.err); err != nil {
		return nil, d.Discard(err)
	}
	return d.comm, nil
}

// Discard gives the draft up, and returns cause.
func (d Draft) Discard(cause error) error {
	if d.comm != nil {
		_ = d.comm.Group().Close() // only the world's can fail
	}
	return cause
}

// agreedKinds are the kinds of error that survive Agree.
var agreedKinds = []error{fault.ErrInvalid, fault.ErrPeerGone, fault.ErrAborted, fault.ErrClosed, context.Canceled, context.DeadlineExceeded}

// Agree returns nil on all ranks, or on all a Refusal with the lowest rank's failure.
func Agree(ctx context.Context, x *collective.Context, failure error) error {
	_, err := agree(ctx, x, failure)
	return err
}

// agree also returns the rank whose failure a Refusal is.
func agree(ctx context.Context, x *collective.Context, failure error) (first int, err error) {
	const firstKind = 2 // 0 is success, and 1 a failure of no kind
	var mine byte
	var text []byte
	if failure != nil {
		kind := slices.IndexFunc(agreedKinds, func(kind error) bool { return errors.Is(failure, kind) })
		mine, text = byte(firstKind+kind), []byte(failure.Error())
	}
	all := make([]byte, x.Size())
	if err := levels.Allgather(ctx, x, all, []byte{mine}); err != nil {
		return 0, err
	}
	first = slices.IndexFunc(all, func(b byte) bool { return b != 0 })
	if first < 0 {
		return 0, nil
	}
	text, err = levels.BcastBlob(ctx, x, text, first)
	switch kind := int(all[first]) - firstKind; {
	case err != nil:
		return 0, err
	case first == x.Rank():
		return first, collective.Refusal{Err: failure}
	case kind >= 0:
		return first, collective.Refusal{Err: fault.New(agreedKinds[kind], "%s", text)}
	default:
		return first, collective.Refusal{Err: errors.New(string(text))}
	}
}
