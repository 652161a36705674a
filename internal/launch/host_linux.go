package launch

import (
	"context"
	"fmt"

	"github.com/shmcomm/shmcomm/internal/launch/hostfile"
	"github.com/shmcomm/shmcomm/internal/launch/wire"
)

// maxConnecting keeps a large job's ssh handshakes from starving each other.
const maxConnecting = 64

// A host is the launcher's view of one agent.
type host struct {
	hostfile.Host
	index int
	part  wire.Job
	route *route // nil for a host on this machine

	// Set before the event that says the host is ready.
	link    *wire.Link
	session int // of the agent, or of its ssh
	ctx     context.Context
	cutOff  context.CancelCauseFunc

	inputRead int // of relayed input; set before the event that says the host has gone

	outbox wire.Queue
	ready  bool // the job's loop has seen that event
}

// An event is news of a host: it is ready, then it sends messages, then it has gone.
type event struct {
	host    *host
	message *wire.Message
	gone    bool
	err     error // why it has gone, unless it finished in good order
}

func (h *host) remote() bool { return h.route != nil }

// send queues m for the agent and does not wait. It drops m if the agent is not
// ready, since no rank has started then.
func (h *host) send(m wire.Message) {
	if h.ready {
		h.outbox.Do(func() { h.link.Send(m) })
	}
}

// start has the agent start its ranks.
func (h *host) start() {
	h.send(wire.Message{Kind: wire.Start, Job: &h.part})
	if h.remote() {
		go func() { h.cutOff(h.link.KeepAlive(h.ctx, h.part.LinkTimeout)) }()
	}
}

// run starts the agent and passes on its messages until it has gone or ctx ends.
// It holds a token in connecting until the agent has answered.
func (h *host) run(ctx context.Context, connecting chan struct{}, events chan<- event) error {
	h.ctx, h.cutOff = context.WithCancelCause(ctx)
	defer h.cutOff(nil)
	connecting <- struct{}{}
	agent, err := h.connect()
	<-connecting
	if err != nil {
		return fmt.Errorf("cannot start on host %s: %w", h.Name, err)
	}
	h.session = agent.Process.Pid
	events <- event{host: h}
	if err := h.dismiss(agent, h.receive(events)); err != nil {
		return fmt.Errorf("lost host %s: %w", h.Name, err)
	}
	return nil
}

func (h *host) receive(events chan<- event) error {
	for {
		m, err := h.link.Receive()
		if err != nil {
			return err
		}
		if m.Kind == wire.Done {
			h.inputRead = m.Number
			return nil
		}
		events <- event{host: h, message: &m}
	}
}
