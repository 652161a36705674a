package collective

// An Event is one thing that an algorithm does with messages. Tests count costs from them.
type Event struct {
	Action Action
	Peer   int    // a rank of the communicator, or Nobody
	Bytes  int    // of a send
	Step   uint64 // of this rank's last post on its host's board
}

// An Action is a kind of Event.
type Action int

const (
	StartsSend Action = iota
	StartsRecv
	Completes
)

func (x *Context) trace(action Action, peer, bytes int) {
	if record := x.comm.config.Trace; record != nil {
		e := Event{Action: action, Peer: peer, Bytes: bytes}
		if x.board != nil {
			e.Step = x.board.Step()
		}
		record(e)
	}
}
