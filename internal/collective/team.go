package collective

import (
	"context"
	"slices"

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

	level   *Level // nil if all the ranks take part
	rail    int    // how far into each member's ranks its representative is
	standIn int    // the rank that represents the Speaker instead
}

// Nobody is a peer with which nothing is exchanged.
const Nobody = -1

// Everyone is the team of all the communicator's ranks.
func (x *Context) Everyone() *Team { return &x.everyone }

// Level is the team of one level. Each member is represented by its lowest
// rank, except that root represents its own, and is then the speaker.
func (x *Context) Level(index, root int) Team { return x.Rail(index, root, 0) }

// Rail is Level with every representative moved that many ranks on, round its
// host. Rails below Shape.Fewest share no rank, so they can use the network at once.
func (x *Context) Rail(index, root, rail int) Team {
	l := &x.comm.topology.Levels[index]
	if index > 0 {
		return x.across(l, root, rail)
	}
	t := Team{Context: x, Rank: int(l.MemberOf[x.Rank()]), Size: len(l.Leaders), Board: x.board, level: l}
	t.Speaker = t.After(max(t.MemberOf(root), 0), rail)
	t.standIn = l.Leaders[t.Speaker]
	return t
}

// Hosts is Rail for a team with a member for each host, whatever levels there are.
func (x *Context) Hosts(root, rail int) Team { return x.across(&x.comm.topology.ByHost, root, rail) }

func (x *Context) across(l *Level, root, rail int) Team {
	topology := &x.comm.topology
	t := Team{Context: x, Rank: int(l.MemberOf[x.Rank()]), Size: len(l.Leaders), level: l, rail: rail}
	if l.MemberOf[root] == outside {
		root = l.Leaders[0]
	}
	t.Speaker, t.standIn = t.MemberOf(root), root
	if rail > 0 {
		neighbors := topology.On(int(topology.ByHost.MemberOf[root]))
		i, _ := slices.BinarySearch(neighbors, root)
		t.standIn = neighbors[(i+rail)%len(neighbors)]
	}
	return t
}

// Shape is what the choice of an algorithm for the team depends on.
func (t *Team) Shape() choose.Shape {
	s := t.comm.shape
	s.Ranks, s.Board, s.Hosts = t.Size, t.Board != nil, 0
	return s
}

// InComm is a member's rank in the communicator.
func (t *Team) InComm(member int) int {
	switch {
	case t.level == nil:
		return member
	case member == t.Speaker:
		return t.standIn
	}
	return t.comm.topology.Order[t.level.Start[member]+t.rail]
}

// MemberOf is the member that stands for a rank of the communicator, or Nobody.
func (t *Team) MemberOf(rank int) int {
	if t.level == nil {
		return rank
	}
	return int(t.level.MemberOf[rank])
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
	to = t.InComm(to)
	t.trace(StartsSend, to, len(src))
	t.start(&engine.Message{Data: src, Count: whole, Peer: to}, false)
}

// StartRecvPart is the other end of StartSendPart.
func (t *Team) StartRecvPart(from int, dst []byte, whole int) {
	from = t.InComm(from)
	t.trace(StartsRecv, from, 0)
	t.start(&engine.Message{Data: dst, Count: whole, Peer: from}, true)
}

// StartRecvNew starts a receive of any size.
func (t *Team) StartRecvNew(from int, allocate func(size int) []byte) {
	t.startRecvWith(from, &engine.Extra{Allocate: allocate})
}

func (t *Team) startRecvWith(from int, x *engine.Extra) {
	from = t.InComm(from)
	t.trace(StartsRecv, from, 0)
	t.start(&engine.Message{Peer: from, Extra: x}, true)
}

// Exchange receives and sends at once, and completes whatever else was started.
// Either peer may be Nobody.
func (t *Team) Exchange(ctx context.Context, dst []byte, from int, src []byte, to int) error {
	if from != Nobody { // first, so that a prompt message goes straight to dst
		t.StartRecv(from, dst)
	}
	if to != Nobody {
		t.StartSend(to, src)
	}
	return t.Complete(ctx)
}

func (t *Team) Send(ctx context.Context, src []byte, to int) error {
	return t.Exchange(ctx, nil, Nobody, src, to)
}

func (t *Team) Recv(ctx context.Context, dst []byte, from int) error {
	return t.Exchange(ctx, dst, from, nil, Nobody)
}
