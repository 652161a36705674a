package engine

import "github.com/shmcomm/shmcomm/internal/sys"

// A bufferCheck shows the race detector that a pending request owns its buffer.
//
// The engine's own use of the buffer does not: a small send is over before Isend
// returns, and the engine's lock orders the rest with the program's next call.
// So a goroutine that shares no lock with the program reads the buffer, or for a
// receive writes it, and only the report of the result waits for that goroutine.
// The real message goes to a stand-in meanwhile, or it would race with the write.
type bufferCheck struct {
	touched chan struct{}
	dst     []byte // the program's buffer, for a receive
}

func (e *Engine) checkSendBuffer(b *Buffer) *bufferCheck {
	if !sys.Race || !e.config.CheckBuffers {
		return nil
	}
	c := &bufferCheck{touched: make(chan struct{})}
	go c.pendingIsend(b.Bytes)
	return c
}

// checkReceiveBuffer points b at the stand-in.
func (e *Engine) checkReceiveBuffer(b *Buffer) *bufferCheck {
	if !sys.Race || !e.config.CheckBuffers {
		return nil
	}
	c := &bufferCheck{touched: make(chan struct{}), dst: b.Bytes}
	go c.pendingIrecv()
	b.Bytes = make([]byte, len(b.Bytes))
	return c
}

// These two are named for how they read in the detector's report.

func (c *bufferCheck) pendingIsend(src []byte) {
	sys.RaceRead(src)
	close(c.touched)
}

func (c *bufferCheck) pendingIrecv() {
	sys.RaceWrite(c.dst)
	close(c.touched)
}

// end gives the buffer back to the program.
func (c *bufferCheck) end(r *request) {
	<-c.touched
	if r.receive && r.err == nil {
		copy(c.dst, r.buf[:r.status.size()])
	}
}
