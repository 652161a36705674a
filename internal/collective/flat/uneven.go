package flat

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/board"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// The direct algorithm for calls whose parts differ in length. Ranks cannot
// agree on a number of steps beforehand, so the first step is the same whatever
// the lengths: it carries them all, and the short parts too. The long ones follow.
//
// Cost: one step, and then a message for each long part.

// offerPart posts a part if it is no longer than limit, and else its length.
func offerPart(ctx context.Context, t *collective.Team, part []byte, limit int) (uint64, error) {
	if len(part) > limit {
		return t.Board.Announce(ctx, len(part))
	}
	return t.Board.Share(ctx, part)
}

// takeParts checks every other member's offerPart against dst, and copies those
// that were posted. It returns the length of the longest of the rest, or 0.
func takeParts(ctx context.Context, t *collective.Team, dst func(member int) []byte, step uint64) (longest int, err error) {
	b := t.Board
	for i := 1; i < b.Size; i++ {
		member := t.After(b.Rank, i)
		data, err := b.Read(ctx, member, step)
		if err != nil {
			return 0, err
		}
		part, size := dst(member), b.SizeOf(member, step)
		if size != len(part) {
			return 0, t.LengthMismatch(t.InComm(member), size, len(part))
		}
		if copy(part, data) < size {
			longest = max(longest, size)
		}
	}
	b.AllPosted(step)
	return longest, nil
}

func directGatherv(ctx context.Context, t *collective.Team, dst func(member int) []byte, src []byte, root int) error {
	limit := t.Board.Room
	if t.Rank != root {
		_, err := offerPart(ctx, t, src, limit)
		if err == nil && len(src) > limit {
			err = t.Send(ctx, src, root)
		}
		return err
	}
	step, err := t.Board.Share(ctx, nil)
	if err != nil {
		return err
	}
	Place(dst(root), src)
	longest, err := takeParts(ctx, t, dst, step)
	if err != nil || longest == 0 {
		return err
	}
	return RecvLong(ctx, t, dst, limit)
}

// directAllgatherv moves the long parts on the board too, since by then all know their lengths.
func directAllgatherv(ctx context.Context, t *collective.Team, dst func(member int) []byte, src []byte) error {
	limit := t.Board.Room
	step, err := offerPart(ctx, t, src, limit)
	if err != nil {
		return err
	}
	Place(dst(t.Rank), src)
	longest, err := takeParts(ctx, t, dst, step)
	if len(src) > limit {
		longest = max(longest, len(src))
	}
	if err != nil || longest == 0 {
		return err
	}
	ifLong := func(member int) []byte {
		if part := dst(member); len(part) > limit {
			return part
		}
		return nil
	}
	return directAllgather(ctx, t.Board, ifLong, ifLong(t.Rank), longest)
}

// A post with a part for each other member begins with an entry for each: the
// part's length, and below that where it starts in the post.
type partEntry uint64

const startBits = 20 // enough for any Room

func (e partEntry) length() int { return int(e >> startBits) }
func (e partEntry) start() int  { return int(e % (1 << startBits)) }

// entryIndex leaves out the member that posts, so that two ranks' small parts fit one cache line.
func entryIndex(poster, reader int) int {
	if reader > poster {
		return reader - 1
	}
	return reader
}

// entriesOf prefers the margin, which saves the reader one miss before it can start on its part.
func entriesOf(b *board.Board, data []byte, member int, step uint64) []partEntry {
	size := (b.Size - 1) * choose.PartEntry
	if size <= board.Inline {
		data = b.Margin(member, step)
	}
	return sys.Slice[partEntry](data[:size])
}

// postParts posts src(i) for each other member, but only the length of one longer
// than limit. It reports whether there was such a one.
func postParts(ctx context.Context, t *collective.Team, src func(member int) []byte, limit int) (step uint64, anyLong bool, err error) {
	b := t.Board
	start := (b.Size - 1) * choose.PartEntry
	size := start
	for member := range b.Size {
		if length := len(src(member)); member != b.Rank && length <= limit {
			size += length
		}
	}
	room, err := b.Prepare(ctx, size)
	if err != nil {
		return 0, false, err
	}
	entries := entriesOf(b, room, b.Rank, b.Step()+1)
	for member := range b.Size {
		if member == b.Rank {
			continue
		}
		part := src(member)
		entries[entryIndex(b.Rank, member)] = partEntry(len(part)<<startBits | start)
		if len(part) > limit {
			anyLong = true
		} else {
			b.Stage(room[start:], part)
			start += len(part)
		}
	}
	return b.Post(), anyLong, nil
}

// takePart checks what a member's postParts has for this one against dst, and copies it if it is there.
func takePart(ctx context.Context, t *collective.Team, dst []byte, member int, step uint64, limit int) error {
	data, err := t.Board.Read(ctx, member, step)
	if err != nil {
		return err
	}
	entry := entriesOf(t.Board, data, member, step)[entryIndex(member, t.Rank)]
	if entry.length() != len(dst) {
		return t.LengthMismatch(t.InComm(member), entry.length(), len(dst))
	}
	if len(dst) <= limit {
		copy(dst, data[entry.start():])
	}
	return nil
}

func directScatterv(ctx context.Context, t *collective.Team, dst []byte, src func(member int) []byte, root, limit int) error {
	if t.Rank != root {
		step, err := t.Board.Share(ctx, nil)
		if err == nil {
			err = takePart(ctx, t, dst, root, step, limit)
		}
		if err == nil && len(dst) > limit {
			err = t.Recv(ctx, dst, root)
		}
		return err
	}
	_, anyLong, err := postParts(ctx, t, src, limit)
	if err == nil && anyLong {
		err = SendLong(ctx, t, src, limit)
	}
	if err == nil {
		Place(dst, src(root))
	}
	return err
}

// directAlltoallv leaves this member's own part to the caller.
func directAlltoallv(ctx context.Context, t *collective.Team, dst, src func(member int) []byte, limit int) error {
	step, anyLong, err := postParts(ctx, t, src, limit)
	for i := 1; err == nil && i < t.Size; i++ {
		member := t.After(t.Rank, i)
		part := dst(member)
		anyLong = anyLong || len(part) > limit
		err = takePart(ctx, t, part, member, step, limit)
	}
	if err != nil {
		return err
	}
	t.Board.AllPosted(step)
	if !anyLong {
		return nil
	}
	return PairwiseAlltoall(ctx, t, dst, src, limit+1)
}
