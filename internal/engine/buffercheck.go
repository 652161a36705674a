package engine

import "github.com/shmcomm/shmcomm/internal/sys"

// A bufferCheck shows the race detector that a pending request owns its buffer.
//
// The engine's own use of the buffer does not: a small send is over before Isend
// returns, and the engine's lock orders the rest with the program's next call.
// So a goroutine that shares no lock with the program reads the buffer, or for a
// receive writes it, and only the report of the result waits for that goroutine.
// The real message goes to a stand-in meanwhile, or it would race with the write.
//
// The detector drops a race if it cannot recall the first access, and it soon
// forgets those of a goroutine that is busy or has ended. So the check's access
// comes first, and its goroutine then idles for as long as the request lives.
// Package commtest states the limits that remain.
type bufferCheck struct {
	begun   chan struct{} // closed after the access, unseen by the detector
	touched chan struct{} // the same, but seen
	ended   chan struct{}
	left    <-chan struct{} // the engine's, for a request that is never waited for
	dst     []byte          // the program's buffer, for a receive or a Guard
	result  []byte          // a Guard's stand-in for that
}

func (e *Engine) checkSendBuffer(b *Buffer) *bufferCheck {
	if !sys.Race || !e.config.CheckBuffers {
		return nil
	}
	c := e.newBufferCheck(nil)
	go c.pendingIsend(b.Bytes)
	<-c.begun
	return c
}

// checkReceiveBuffer points b at the stand-in.
func (e *Engine) checkReceiveBuffer(b *Buffer) *bufferCheck {
	if !sys.Race || !e.config.CheckBuffers {
		return nil
	}
	c := e.newBufferCheck(b.Bytes)
	go c.pendingIrecv()
	<-c.begun
	b.Bytes = make([]byte, len(b.Bytes))
	return c
}

// A Guard is the check on the buffers of an errand or an access. The zero Guard checks nothing.
type Guard struct{ check *bufferCheck }

// Guard returns the stand-ins that such a request must use for its buffers, which may be the same or nil.
func (g *Group) Guard(dst, src []byte) (_ Guard, standInDst, standInSrc []byte) {
	if !sys.Race || !g.engine.config.CheckBuffers {
		return Guard{}, dst, src
	}
	c := g.engine.newBufferCheck(dst)
	c.result, standInSrc = sys.Aligned(len(dst)), sys.Aligned(len(src))
	copy(standInSrc, src)
	if sys.Same(dst, src) {
		c.result = standInSrc
	}
	go c.pendingRequest(src)
	<-c.begun
	return Guard{c}, c.result, standInSrc
}

func (e *Engine) newBufferCheck(dst []byte) *bufferCheck {
	return &bufferCheck{
		begun: make(chan struct{}), touched: make(chan struct{}), ended: make(chan struct{}),
		left: e.left, dst: dst,
	}
}

// These three are named for how they read in the detector's report.

func (c *bufferCheck) pendingIsend(src []byte) {
	sys.RaceRead(src)
	c.idle()
}

func (c *bufferCheck) pendingIrecv() {
	sys.RaceWrite(c.dst)
	c.idle()
}

func (c *bufferCheck) pendingRequest(src []byte) {
	sys.RaceRead(src)
	sys.RaceWrite(c.dst)
	c.idle()
}

func (c *bufferCheck) idle() {
	close(c.touched)
	sys.RaceCloseUnseen(c.begun)
	select {
	case <-c.ended:
	case <-c.left:
	}
}

// end gives the buffer back to the program.
func (c *bufferCheck) end(r *request) {
	<-c.touched
	close(c.ended)
	switch {
	case r.err != nil:
	case r.receive:
		copy(c.dst, r.buf[:r.status.size()])
	default:
		copy(c.dst, c.result)
	}
}
