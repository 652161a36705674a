package collective

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/board"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/engine"
)

// A Team is the ranks that one algorithm runs among: a whole communicator, or
// one rank from each member of a level. They are numbered from 0.
type Team struct {
	*Context
	Rank, Size int
	// Board is nil unless the team is exactly the ranks of one host, and so has the same numbers there.
	Board *board.Board
	// Speaker is the member that is also in the team of the level above.
	Speaker int

	leaders []int // each member's rank in the communicator; nil if all take part
	standIn int   // the rank that takes the place of leaders[Speaker]
}

// Nobody is a peer with which nothing is exchanged.
const Nobody = -1

// Everyone is the team of all the communicator's ranks.
func (x *Context) Everyone() *Team { return &x.everyone }

// Level is the team of one level. Each member is represented by its lowest
// rank, except that root represents its own, and is then the speaker.
func (x *Context) Level(index, root int) Team {
	l := &x.comm.topology.Levels[index]
	t := Team{Context: x, Rank: int(l.MemberOf[x.Rank()]), Size: len(l.Leaders), leaders: l.Leaders, standIn: l.Leaders[0]}
	if member := l.MemberOf[root]; member != outside {
		t.Speaker, t.standIn = int(member), root
	}
	if index == 0 {
		t.Board = x.comm.board
	}
	return t
}

// Shape is what the choice of an algorithm for the team depends on.
func (t *Team) Shape() choose.Shape {
	s := t.comm.shape
	s.Ranks, s.Board, s.Hosts = t.Size, t.Board != nil, 0
	return s
}

// OneStep is Comm.OneStep for the team of everyone, and false for any other.
func (t *Team) OneStep(size int) bool { return size <= t.comm.oneStepUpTo && t.leaders == nil }

// InComm is a member's rank in the communicator.
func (t *Team) InComm(member int) int {
	switch {
	case t.leaders == nil:
		return member
	case member == t.Speaker:
		return t.standIn
	}
	return t.leaders[member]
}

// After is the member that many places further round, either way, up to a whole turn.
func (t *Team) After(member, places int) int {
	switch member += places; { // a division would take longer than the rest of a small step
	case member < 0:
		return member + t.Size
	case member >= t.Size:
		return member - t.Size
	}
	return member
}

// InLine is the member that many places from this one, or Nobody past either end.
func (t *Team) InLine(places int) int {
	if member := t.Rank + places; 0 <= member && member < t.Size {
		return member
	}
	return Nobody
}

// StartSend starts a send that Complete waits for. Each member's messages are
// received in the order sent.
func (t *Team) StartSend(to int, src []byte) { t.StartSendPart(to, src, len(src)) }

// StartRecv starts a receive of exactly len(dst) bytes.
func (t *Team) StartRecv(from int, dst []byte) { t.StartRecvPart(from, dst, len(dst)) }

// StartSendPart is StartSend for part of a block of whole bytes, which the
// receiver compares with what it expects.
func (t *Team) StartSendPart(to int, src []byte, whole int) {
	t.core.StartSend(t.InComm(to), src, whole)
}

// StartRecvPart is the other end of StartSendPart.
func (t *Team) StartRecvPart(from int, dst []byte, whole int) {
	t.core.StartRecv(t.InComm(from), dst, whole)
}

// StartRecvNew starts a receive of any size.
func (t *Team) StartRecvNew(from int, allocate engine.Allocator) {
	t.core.StartRecvNew(t.InComm(from), allocate)
}

// Exchange receives and sends at once, and completes whatever else was started.
// Either peer may be Nobody.
func (t *Team) Exchange(ctx context.Context, dst []byte, from int, src []byte, to int) error {
	if to != Nobody {
		t.StartSend(to, src)
	}
	if from != Nobody {
		t.StartRecv(from, dst)
	}
	return t.Complete(ctx)
}

func (t *Team) Send(ctx context.Context, src []byte, to int) error {
	return t.Exchange(ctx, nil, Nobody, src, to)
}

func (t *Team) Recv(ctx context.Context, dst []byte, from int) error {
	return t.Exchange(ctx, dst, from, nil, Nobody)
}
