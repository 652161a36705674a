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

// Run returns when this rank's part of the move is over.
func (m *Mover) Run(ctx context.Context, g *collective.Group, p *Plan, dst, src []byte) error {
	for i := range p.rounds {
		if !m.task.Begin(g, "") {
			return errPending
		}
		m.start(p, i, dst, src)
		if err := m.task.Run(ctx); err != nil {
			return err
		}
	}
	p.dst, p.src = nil, nil
	return nil
}

// Start is Run without the waiting, for a plan of one round. Name is the user's call.
func (m *Mover) Start(g *collective.Group, name string, p *Plan, dst, src []byte) (engine.Handle, error) {
	if !m.task.Begin(g, name) {
		return engine.Handle{}, errPending
	}
	m.start(p, 0, dst, src)
	return m.task.Detach(), nil
}

// start unpacks between its sends, while the lines that it has just packed are
// still in the cache: along the fastest axis, a ghost shares one with its face.
func (m *Mover) start(p *Plan, round int, dst, src []byte) {
	p.dst, p.src = dst, src
	if len(m.room) < p.room {
		m.room = make([]byte, p.room)
	}
	room := m.room
	packed := func(msg *message) collective.Part {
		part := collective.Part{Member: msg.peer, Buffer: room[:msg.size], Packer: &msg.packer}
		room = room[msg.size:]
		return part
	}
	for _, msg := range p.rounds[round].receives {
		if msg.contiguous() {
			m.task.Receive(collective.Part{Member: msg.peer, Buffer: dst[msg.boxes[0].dst:][:msg.size]})
		} else {
			m.task.Receive(packed(msg))
		}
	}
	for i, msg := range p.rounds[round].sends {
		if i > 0 {
			m.task.Unpack()
		}
		if msg.contiguous() {
			m.task.Send(collective.Part{Member: msg.peer, Buffer: src[msg.boxes[0].src:][:msg.size]})
		} else {
			m.task.Send(packed(msg))
		}
	}
	if round == 0 {
		for i := range p.local {
			p.local[i].do(dst, src)
		}
	}
}
