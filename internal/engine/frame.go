package engine

import (
	"errors"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// Both transports carry frames: a head, laid out as in memory, and a body.
// Frames from one rank to another arrive in order.
//
// A small message is one eager frame. A large one is a transfer:
//
//	sender                          receiver
//	offer      ------------------>  waits for a matching receive; then either
//	           <------------------  ready
//	chunk, ... ------------------>
//	                                or copies straight from the sender's memory:
//	           <------------------  help (if large: copy some pieces yourself)
//	           <------------------  taken, or ready if the copy failed
type frameKind uint8

const (
	frameEager frameKind = iota
	frameOffer
	frameReady
	frameChunk
	frameHelp
	frameTaken    // the receiver needs nothing more of the offer
	frameWithdraw // the sender has taken the offer back
	frameRecall   // the sender would like to
	frameRecalled // the offer was unmatched, and is gone
	frameRefused  // the offer's communicator is closed
	frameCredit   // size bytes of budget are free again
	frameAsk      // which call did you make as number call.Seq? And tell me when you close
	frameAnswer   // call; its Kind is zero if it was too long ago
	frameClosed   // the sender closed the communicator; call was its last
	frameBroken   // tag is the faultClass, elements who broke it, size who is to blame, body the cause
	frameDeath    // world rank tag has died
	frameAbort    // world rank tag aborted the job; body is the cause
	frameBye      // the sender is leaving; call was its last on the world
	frameKinds
)

// urgent frames need an answer even if the rank's program is not in a call.
func (k frameKind) urgent() bool { return k == frameRecall || k == frameAsk || k >= frameBroken }

// traffic keeps user messages and collectives apart: each has its own queues and budget.
type traffic uint8

const (
	userTraffic traffic = iota
	collectiveTraffic
	traffics
)

// envelope is all the head that a chunk or an eager user message has. With the ring's own
// 8 bytes it leaves 24 of a cache line for the body.
type envelope struct {
	group   uint64 // in a chunk, the transfer instead
	typeID  uint64
	tag     int32
	source  int32  // the sender's rank in the group
	count   uint32 // of elements, in an eager frame
	place   uint16 // the sender's on its host, since lanes may be shared
	kind    frameKind
	traffic traffic
}

// notNil is set in every fingerprint. A nil slice is sent with it cleared.
const notNil = 1

type head struct {
	envelope
	call Call // an eager collective frame ends here

	transfer uint64 // unique among the sender's
	elements int64
	size     int64
	address  uintptr // of the buffer, in an offer or a help frame
	slot     int64   // one more than the offer's transferSlot, or 0
}

const (
	envelopeSize = 32
	callSize     = 32
)

func (h *head) bytes() []byte {
	b := sys.BytesOf(h)
	switch {
	case h.kind == frameChunk || h.kind == frameEager && h.traffic == userTraffic:
		return b[:envelopeSize]
	case h.kind == frameEager:
		return b[:envelopeSize+callSize]
	default:
		return b
	}
}

var errBadFrame = errors.New("it sent a frame that makes no sense")

// parse fills h from raw, which the sender may have garbled.
func (h *head) parse(raw []byte) error {
	if len(raw) < envelopeSize {
		return errBadFrame
	}
	copy(sys.BytesOf(h), raw)
	if h.kind >= frameKinds || h.traffic >= traffics || len(raw) != len(h.bytes()) {
		return errBadFrame
	}
	if h.kind != frameEager && (h.size < -1 || h.elements < 0 || h.slot < 0 || h.slot > transferSlots) {
		return errBadFrame
	}
	return nil
}

// handle acts on a frame from p. It does not keep h or body.
func (e *Engine) handle(p *peer, h *head, body []byte) error {
	if p.fate != present {
		return nil
	}
	switch h.kind {
	case frameEager, frameOffer:
		return e.onMessage(p, h, body)
	case frameChunk:
		return e.onChunk(p, h, body)
	case frameReady, frameTaken, frameRecalled, frameRefused:
		e.onReply(p, h)
	case frameHelp:
		e.onHelp(p, h)
	case frameWithdraw:
		e.onWithdraw(p, h)
	case frameRecall:
		e.onRecall(p, h)
	case frameCredit:
		p.owed[h.traffic] -= int(h.size)
	case frameAsk:
		e.onAsk(p, h)
	case frameAnswer, frameClosed, frameBroken:
		return e.onGroupNews(p, h, body)
	case frameDeath:
		e.onDeathNotice(int(h.tag), p)
	case frameAbort:
		e.abort(int(h.tag), errors.New(string(body)))
	case frameBye:
		p.lastCall = h.call
		e.peerGone(p, left, "")
	}
	return nil
}
