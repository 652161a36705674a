// Package guard shows the race detector that a pending request owns its buffers.
//
// The engine's own use of a buffer does not: a small send is over before Isend
// returns, and the engine's lock orders the rest with the program's next call.
// So a goroutine that shares no lock with the program reads the source and writes
// the destination, and only the report of the result waits for that goroutine.
// The request works on stand-ins meanwhile, or it would race with that write.
//
// The detector drops a race if it cannot recall the first access, and it soon
// forgets those of a goroutine that is busy or has ended. So the guard's access
// comes first, and its goroutine then idles for as long as the request lives.
// Package commtest states the limits that remain.
package guard

import "github.com/shmcomm/shmcomm/internal/sys"

// A Guard is for one request.
type Guard struct {
	// Dst and Src are the stand-ins.
	Dst, Src []byte

	dst     []byte
	begun   chan struct{} // closed after the access, unseen by the detector
	touched chan struct{} // the same, but seen
	ended   chan struct{}
	left    <-chan struct{}
}

// New guards the buffers of a request, which may be the same or nil. Left is
// closed when the rank leaves, for a request that is never waited for.
func New(dst, src []byte, left <-chan struct{}) *Guard {
	g := &Guard{
		Dst: sys.Aligned(len(dst)), Src: sys.Aligned(len(src)), dst: dst,
		begun: make(chan struct{}), touched: make(chan struct{}), ended: make(chan struct{}), left: left,
	}
	copy(g.Src, src)
	if sys.Same(dst, src) {
		g.Dst = g.Src
	}
	go g.pendingRequest(src)
	<-g.begun
	return g
}

// pendingRequest is named for how it reads in the detector's report.
func (g *Guard) pendingRequest(src []byte) {
	sys.RaceRead(src)
	sys.RaceWrite(g.dst)
	close(g.touched)
	sys.RaceCloseUnseen(g.begun)
	select {
	case <-g.ended:
	case <-g.left:
	}
}

// End gives the buffers back to the program, with the first size bytes of Dst copied to its own.
func (g *Guard) End(size int) {
	<-g.touched
	close(g.ended)
	copy(g.dst, g.Dst[:size])
}
