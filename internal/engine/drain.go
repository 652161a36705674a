package engine

import (
	"math"
	"math/bits"

	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/progress"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// PassLocked is one pass of progress, and reports whether it found work. Unless all is set it is
// for a waiting call, and stops reading once no receive is left. A frame left in the lane
// may later go straight to its receive, and skip the unexpected queue.
func (e *Engine) PassLocked(all bool) (moved bool) {
	if e.Host.HasNews() {
		moved = e.supervisor.AttendLocked()
	}
	if e.slots.Unattended && !all {
		e.slots.Attend(e.Host)
	}
	moved = e.DrainLocked(all) || moved
	if e.hasWork() {
		moved = e.routeLocked(all) || moved
		moved = e.flushLocked() || moved
		moved = e.advanceLocked() || moved
	}
	if e.Attention {
		moved = e.supervisor.AttendLocked() || moved
	}
	return moved
}

// DrainLocked handles the frames in the lanes, and reports whether there were any. It releases a lane's
// room only after each batch. So unless all is set a batch is a quarter of the lane, and the sender keeps writing.
func (e *Engine) DrainLocked(all bool) (moved bool) {
	first := e.firstLane
	for lanes := bits.RotateLeft32(e.Host.LanesInUse(), -first); lanes != 0; lanes &= lanes - 1 {
		index := (bits.TrailingZeros32(lanes) + first) & 31
		lane := e.Host.Lanes[index]
		if !lane.HasNext() {
			continue
		}
		shape := &e.Self.Neighbor.Out.Shape
		frames, size := shape.Records>>2+1, shape.BodyBytes>>2
		if all {
			frames, size = shape.Records, math.MaxInt
		}
		lane.PrefetchSecond()
		for e.satisfied = false; ; {
			cell, length, body, err := lane.Next()
			if err == nil {
				h := sys.At[frame.Head](cell.Data[:])
				switch moved = true; {
				case !h.Valid(length):
					err = frame.ErrBad
				case int(h.Local) < len(e.Neighbors):
					err = e.handleLocked(e.Neighbors[h.Local], h, body)
				default:
					err = e.handlePipedLocked(h, body)
				}
			}
			if err != nil {
				e.supervisor.OverwrittenLocked(err)
			}
			if frames, size = frames-1, size-len(body); frames == 0 || size <= 0 || e.satisfied && !all || !lane.HasNext() {
				break
			}
		}
		if lane.ReleaseQuietly(); e.satisfied && !all {
			e.firstLane = index + 1
			break
		}
	}
	if all { // as it is after a sender that wants room has roused this rank
		sys.Fence()
		e.Host.MadeRoom()
	}
	return moved
}

// handlePipedLocked is for a frame whose body is in its sender's pipe. It leaves a chunk for CopyLocked.
func (e *Engine) handlePipedLocked(h *frame.Head, length []byte) error {
	if e.silent { // the sender reclaims the buffer, which must then be neither read nor returned
		return nil
	}
	local, buffer := int(h.Local)&(1<<frame.BufferShift-1), int(h.Local>>frame.BufferShift)
	if local >= len(e.Neighbors) || len(length) != 4 {
		return frame.ErrBad
	}
	p, size := e.Neighbors[local], int(*sys.At[uint32](length))
	body := p.Neighbor.PipeBuffer(buffer)
	if size == 0 || size > len(body) {
		return frame.ErrBad
	}
	if h.Kind == frame.Data && p.Fate == link.Present {
		e.copies.chunks = append(e.copies.chunks, pipeChunk{p, h.ID, buffer, body[:size]})
		return nil
	}
	p.Neighbor.ExpectReturn()
	defer p.Neighbor.ReturnPipeBuffer(buffer)
	return e.handleLocked(p, h, body[:size])
}

// handleLocked acts on a frame from a lane or a link. It keeps neither h nor body.
func (e *Engine) handleLocked(p *Peer, h *frame.Head, body []byte) error {
	if p.Fate != link.Present {
		return nil
	}
	if p.activity++; h.Kind <= frame.RTS {
		return e.onMessageLocked(p, h, body)
	}
	switch h.Kind {
	case frame.Data:
		return e.onDataLocked(p, h, body)
	case frame.CTS, frame.Done, frame.Refused:
		e.onReplyLocked(p, h)
	case frame.Credit:
		p.owed[h.Traffic] -= int(h.Size)
	case frame.Recall:
		e.onRecallLocked(p, h)
	case frame.Recalled:
		e.onRecalledLocked(p, h)
	case frame.Renew:
		return e.onRenewLocked(p, h)
	case frame.Withdraw:
		e.onWithdrawLocked(p, h)
	default:
		if g := e.FindLocked(h.Group); g != nil && g.handlers[h.Kind] != nil && g.SentBy(h, p) {
			return g.handlers[h.Kind](h, body)
		}
		return e.supervisor.HandleLocked(p, h, body)
	}
	return nil
}

// A linkReader is the engine as its links see it.
type linkReader Engine

func (r *linkReader) HandleLocked(l *link.Link, h *frame.Head, body []byte) error {
	if h.Kind == frame.RTS && h.Slot != 0 {
		return frame.ErrBad
	}
	return (*Engine)(r).handleLocked(l.Owner.(*Peer), h, body)
}

func (r *linkReader) RoomLocked(l *link.Link, id uint64, size int) ([]byte, error) {
	_, room, err := l.Owner.(*Peer).room(id, size)
	return room, err
}

func (r *linkReader) SettleLocked() { (*Engine)(r).SettleLocked() }

func (r *linkReader) RemindLocked(soon bool) {
	if r.Loop.RemindLocked(progress.Later); soon {
		r.Loop.RemindLocked(progress.Soon)
	}
}
