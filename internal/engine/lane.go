package engine

import (
	"fmt"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/ring"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// An inbox is a lane into this rank.
type inbox struct {
	lane *ring.Reader
	// blocked means that the frame at the front is a chunk, and the mover's to take.
	blocked atomic.Bool
	// ticket is that of the frame that front last returned, or zero.
	ticket hostmem.Ticket
}

// lanesLocked has a bit for each lane in use, turned so that bit 0 is firstLane.
func (e *Engine) lanesLocked() uint32 { return bits.RotateLeft32(e.host.LanesInUse(), -e.firstLane) }

// laneAtLocked is the number of the lane of the lowest bit of what lanesLocked returned.
func (e *Engine) laneAtLocked(lanes uint32) int {
	return (bits.TrailingZeros32(lanes) + e.firstLane) & 31
}

// ready reports whether there is a frame to handle. The lock may be held or not.
func (in *inbox) ready() bool { return in.lane.Ready() && !in.blocked.Load() }

// fetchSecondLine is for polling when a body may take all of its cell. Asking for
// the second cache line only after the first has come would double the delay.
func (in *inbox) fetchSecondLine() { sys.Fetch(&in.lane.Ahead(0).Data[ring.MaxHead-1]) }

// hasArrivals reports whether progressLocked has anything to read. The lock may be held or not.
func (e *Engine) hasArrivals() bool {
	for lanes := e.host.LanesInUse(); lanes != 0; lanes &= lanes - 1 {
		if e.inboxes[bits.TrailingZeros32(lanes)].ready() {
			return true
		}
	}
	return e.host.HasNews()
}

func (e *Engine) attachHostLocked() {
	e.host = hostmem.Attach(hostmem.Config{
		Rank: slices.Index(e.neighbors, e.self), Size: len(e.neighbors),
		Segment: e.config.Segment, Annex: e.config.Annex,
		LaneBytes: e.config.Sizes.LaneBytes, SingleCopy: e.config.SingleCopy,
	})
	e.local, e.laneRecords = uint16(e.host.Self.Rank), e.host.Self.Out.Shape.Records
	e.inboxes = make([]inbox, len(e.host.Lanes))
	for i, lane := range e.host.Lanes {
		e.inboxes[i].lane = lane
	}
	for local, p := range e.neighbors {
		p.neighbor = e.host.Neighbors[local]
		p.eagerLimit = min(e.config.Sizes.EagerLocal, p.neighbor.Out.Shape.MaxBody())
	}
}

func (e *Engine) writeLaneLocked(p *peer, h *head, body []byte) bool {
	if e.closing.announced {
		return true // nobody reads what a rank writes after leaving
	}
	h.local = e.local
	raw, out := h.bytes(), &p.neighbor.Out
	headRoom, bodyRoom, ok := out.Reserve(len(raw), len(body), true)
	if !ok {
		return false
	}
	out.Fill(bodyRoom, body)
	copy(headRoom, raw)
	commitFrame(out, headRoom)
	if h.kind == frameEager && h.traffic == userTraffic {
		out.Mark()
	} else if h.urgent() {
		p.neighbor.Rouse()
	}
	return true
}

// commitFrame publishes the frame that is reserved in a lane, once its head is written.
func commitFrame(out *hostmem.Lane, headRoom []byte) {
	if out.OnTray() {
		sys.At[envelope](headRoom).kind |= onTray
	}
	out.Commit()
}

// front returns the sender and the body of the frame at the front of a lane, and
// fills h. The sender is nil if there is no frame, or none that makes sense.
func (e *Engine) front(in *inbox, h *head) (p *peer, body []byte, err error) {
	raw, body, ok, err := in.lane.Peek()
	if !ok {
		return nil, nil, err
	}
	copy(sys.BytesOf(h), raw)
	in.ticket = hostmem.Ticket{}
	if h.kind&onTray != 0 && len(body) == hostmem.TicketSize {
		in.ticket = *sys.At[hostmem.Ticket](body)
		if body = e.host.Trays.Body(in.ticket); body != nil {
			h.kind &^= onTray
		}
	}
	if h.check(len(raw)) != nil || int(h.local) >= len(e.neighbors) {
		in.lane.Release()
		return nil, nil, errBadFrame
	}
	return e.neighbors[h.local], body, nil
}

// noteReadLocked follows the release of a frame that front returned, with a body of that size.
func (e *Engine) noteReadLocked(in *inbox, from *peer, size int) {
	if in.ticket != (hostmem.Ticket{}) {
		e.host.Trays.Keep(from.neighbor, in.ticket)
	} else if size > cellBody {
		e.host.Trays.Heard(from.neighbor, size)
	}
}

// burstAhead is far enough that a cell has arrived by the time that it is read.
const burstAhead = 8

// drainLocked handles the frames that are now in a lane. Once until, which may
// be nil, is done, it takes only messages whose receives are posted: staying put
// may save the rest a copy. Unless whole is set, it also stops at a chunk.
func (e *Engine) drainLocked(in *inbox, until *request, whole bool) {
	for left := e.laneRecords; left > 0; left-- {
		c := in.lane.Front()
		if c == nil {
			break
		}
		if left < e.laneRecords { // a second frame suggests a burst
			sys.Fetch(&in.lane.Ahead(burstAhead).Data[0])
		} else if until != nil && until.node.next != nil { // and a second receive a second frame
			sys.Fetch(&in.lane.Ahead(1).Data[0])
		}
		if q := e.deliverInPlaceLocked(in.lane, c); q != nil {
			if q.receives.list.empty() && until.isDone() {
				break
			}
		} else if until.isDone() || !e.takeFrontLocked(in, whole) {
			break
		}
	}
	e.host.MadeRoom()
}

// takeFrontLocked handles the frame at the front of a lane, and reports whether the next may follow.
func (e *Engine) takeFrontLocked(in *inbox, whole bool) bool {
	var h head
	p, body, err := e.front(in, &h)
	if p != nil && h.kind == frameChunk && !whole {
		p.activity++
		in.blocked.Store(true)
		e.mover.chunks++
		return false
	}
	if p != nil {
		err = e.handleLocked(p, &h, body)
		in.lane.Release()
		e.noteReadLocked(in, p, len(body))
	}
	if err != nil {
		e.overwrittenLocked(err)
	}
	return p != nil
}

// drainAllLocked handles every frame that is now in any lane.
func (e *Engine) drainAllLocked() {
	e.settleLocked()
	for lanes := e.host.LanesInUse(); lanes != 0; lanes &= lanes - 1 {
		in := &e.inboxes[bits.TrailingZeros32(lanes)]
		e.unblockLocked(in)
		e.drainLocked(in, nil, true)
	}
}

func (e *Engine) unblockLocked(in *inbox) {
	if in.blocked.Swap(false) {
		e.mover.chunks--
	}
}

// chooseFromLaneLocked makes a chunk at the front of a lane the mover's piece.
func (e *Engine) chooseFromLaneLocked() bool {
	m := &e.mover
	for m.chunks > 0 {
		m.inbox = (m.inbox + 1) % len(e.inboxes)
		in := &e.inboxes[m.inbox]
		if !in.blocked.Load() {
			continue
		}
		var h head
		if p, body, _ := e.front(in, &h); p != nil {
			if r, room, err := p.chunkRoom(h.group, len(body)); err == nil {
				m.piece = piece{kind: fromLanePiece, request: r, peer: p, inbox: in, dst: room, src: body}
				return true
			}
		}
		e.overwrittenLocked(errBadFrame)
		in.lane.Release()
		e.unblockLocked(in)
	}
	return false
}

func (e *Engine) overwrittenLocked(err error) {
	e.abortLocked(e.config.Rank, fmt.Errorf("something has overwritten the shared segment: %w", err))
}
