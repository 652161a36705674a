package array

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/engine"
)

// A Mover carries out plans, one at a time, within a collective on the group that
// they were made for. It allocates only for a plan that needs more room than any before.
type Mover struct {
	task collective.Task
	room []byte
}

var errPending = invalid("the field's last Iexchange has not been waited for")

// CheckIdle returns the error with which Run and Start refuse a second move.
func (m *Mover) CheckIdle(g *collective.Group) error {
	if m.task.Pending(g) {
		return errPending
	}
	return nil
}

// Run returns when this rank's part of the move is over.
func (m *Mover) Run(ctx context.Context, g *collective.Group, p *Plan, dst, src []byte) error {
	for i := range p.rounds {
		if !m.task.Begin(g, "") {
			return errPending
		}
		m.startLocked(p, i, dst, src)
		if err := m.task.Run(ctx); err != nil {
			return err
		}
	}
	p.dst, p.src = nil, nil
	return nil
}

// Start is Run without the waiting, for a plan of one round. Name is the user's call, and finish is as for Task.Detach.
func (m *Mover) Start(g *collective.Group, name string, p *Plan, dst, src []byte, finish func()) (engine.Handle, error) {
	if !m.task.Begin(g, name) {
		return engine.Handle{}, errPending
	}
	m.startLocked(p, 0, dst, src)
	return m.task.Detach(finish), nil
}

// unpackEvery is how many bytes a move sends before it looks for what has come.
const unpackEvery = 4 << 10

// startLocked sends first, so that the receives are posted while the messages travel. But it unpacks between long
// sends, which makes room for its peers', and finds the lines that it has just packed still in the
// cache: along the fastest axis, a ghost shares one with its face.
func (m *Mover) startLocked(p *Plan, round int, dst, src []byte) {
	p.dst, p.src = dst, src
	if len(m.room) < p.room {
		m.room = make([]byte, p.room)
	}
	r := &p.rounds[round]
	room, receives, sent := m.room, r.receives, 0
	for i, msg := range r.sends {
		if sent >= unpackEvery {
			room = m.postLocked(receives, dst, room, true)
			receives, sent = nil, 0
			m.task.UnpackLocked()
		}
		room = m.postLocked(r.sends[i:i+1], src, room, false)
		sent += msg.size
	}
	m.postLocked(receives, dst, room, true)
	if round == 0 && p.local != nil {
		m.task.OutsideLocked(p.local)
	}
}

// postLocked starts messages from an array, or to it, and returns the room that is left.
// One that has gone leaves its room, still in the cache, to the next.
func (m *Mover) postLocked(messages []*message, array, room []byte, receive bool) []byte {
	for _, msg := range messages {
		var part collective.Part
		switch part.Member, part.Values = msg.peer, msg.values; {
		case msg.at != scattered:
			part.Buffer = array[msg.at:][:msg.size]
		case msg.packFirst && !receive:
			part.Buffer = room[:msg.size]
			msg.packer.Pack(part.Buffer)
		default:
			part.Buffer, part.Packer = room[:msg.size], &msg.packer
		}
		if done := m.task.StartLocked(&part, receive); !done && msg.at == scattered {
			room = room[msg.size:]
		}
	}
	return room
}
