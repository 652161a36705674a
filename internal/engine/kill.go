package engine

import (
	"runtime"

	"github.com/shmcomm/shmcomm/internal/fault"
)

// Kill ends this rank as SIGKILL would its process, for a job whose ranks are
// goroutines. Nothing more is sent: neighbors find it dead in the segment, and
// its links end with no goodbye. Its own calls fail as they do after Close.
// Once the world's Close has begun, Kill only waits for that.
func (g *Group) Kill() { g.engine.closing.once.Do(g.engine.die) }

func (e *Engine) die() {
	e.mu.Lock()
	e.fallSilentLocked()
	for _, g := range e.groups.all() {
		g.closeLocked()
	}
	e.dropPullsLocked()
	e.self.neighbor.Ended(false)
	close(e.left)
	e.duty.timer.Stop()
	e.host.Bells().Keeper.Wake()
	e.mu.Unlock()

	e.background.Wait()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closing.announced = true
	if e.network != nil {
		e.stopNetworkLocked() // for the callers that were admitted meanwhile
	}
	e.users.done()
}

// fallSilentLocked ends all progress, and keeps whatever follows from telling any peer.
func (e *Engine) fallSilentLocked() {
	e.settleLocked()
	e.closing.begun, e.closing.left = true, true
	if e.news.aborted == nil { // so that the rank's deferred calls cannot abort the job
		e.news.aborted = fault.ErrClosed
	}
	if e.network != nil {
		e.stopNetworkLocked()
	}
	for _, p := range e.peers {
		p.fate = dead // no frame goes to a peer that has gone
		if p.remote != nil {
			// With the link down, or closing.announced set, a caller in mid-handshake
			// would be told that this rank has left. So neither holds until those are over.
			p.remote.state = idle
		}
	}
}

// dropPullsLocked fails the receives that are pulling. A sender that is helping
// is alive, so it must finish its piece before the buffer is let go.
func (e *Engine) dropPullsLocked() {
	for r := range e.mover.pulls.all {
		r.copy.Stop()
		for !r.copy.Quiet() {
			runtime.Gosched()
		}
	}
	e.endPullsLocked()
}
