package engine

import "github.com/shmcomm/shmcomm/internal/frame"

// The tests are in another package, since they need package member. This is what they see of the inside.

// OffersLocked counts the RTS frames from p whose transfers have not ended.
func (p *Peer) OffersLocked() int { return len(p.receives) + len(p.unmatched) }

// InjectLocked acts on a frame as if p had sent it.
func (e *Engine) InjectLocked(p *Peer, h *frame.Head, body []byte) error {
	return e.handleLocked(p, h, body)
}
