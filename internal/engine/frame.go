package engine

import (
	"errors"

	"github.com/shmcomm/shmcomm/internal/hostmem"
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
	frameOffer           // for its flag, see singlecopy.go and ahead.go
	frameReady           // with flag, for one empty chunk in place of the data
	frameChunk
	frameHelp
	frameTaken   // the receiver needs nothing more of the offer
	frameRefused // the offer's communicator is closed or broken
	frameCredit  // size bytes of budget are free again

	// See cancel.go.
	frameRecall   // set the offer aside, unless it has matched
	frameRecalled // it is set aside
	frameRenew    // if it is set aside, take it as newly sent
	frameWithdraw // no data will come; with flag, the send was not cancelled, so the message is lost

	// See history.go and watch.go.
	frameAsk     // was call yours too? With flag, answer even if so. And say when you close
	frameHistory // call was one of the sender's
	frameAnswer  // call is the sender's of that number; with flag, it was too long ago
	frameClosed  // the sender closed the communicator; call was its last

	// See notice.go.
	frameNotice // with a transfer id, answer with frameNoted
	frameNoted  // with flag, the sender is passing the notice on

	frameAccess // see access.go
	frameAck    // see ack.go

	frameHello // the first from the rank that dialled a link
	frameBye   // the sender is leaving; call was its last on the world, and the size ranks after it have gone
	frameKinds

	// frameLost never travels. It is what an offer becomes once its data cannot come.
	frameLost = frameKinds

	// onTray is added to the kind of a frame in a lane whose body is a hostmem.Ticket.
	onTray frameKind = 1 << 7
)

// urgent frames need an answer even if the rank's program is not in a call.
func (h *head) urgent() bool {
	return h.kind == frameRecall || h.kind == frameAsk || h.kind == frameNotice || h.kind == frameAck && h.flag == ackWanted
}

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
	local   uint16 // the sender's rank on its host, since lanes may be shared
	kind    frameKind
	traffic traffic
}

// notNil is set in every fingerprint. A nil slice is sent with it cleared.
const notNil = 1

type head struct {
	envelope
	call Signature // an eager collective frame ends here

	transfer uint64 // unique among the sender's
	elements int64
	size     int64
	address  uintptr // of the buffer, in an offer or a help frame
	slot     uint32  // the number of the offer's hostmem.Slot, or 0
	flag     uint32  // mostly yes or no; the frame's kind says what it means
}

const (
	envelopeSize  = 32
	signatureSize = 40
)

func flagIf(yes bool) uint32 {
	if yes {
		return 1
	}
	return 0
}

func (h *head) bytes() []byte {
	b := sys.BytesOf(h)
	switch {
	case h.kind == frameChunk || h.kind == frameEager && h.traffic == userTraffic:
		return b[:envelopeSize]
	case h.kind == frameEager:
		return b[:envelopeSize+signatureSize]
	default:
		return b
	}
}

// usesBudget reports whether the receiver may have to keep the message's data.
func (h *head) usesBudget() bool { return h.kind == frameEager || h.isSentAhead() }

var errBadFrame = errors.New("it sent a frame that makes no sense")

// parse fills h from raw, which the sender may have garbled.
func (h *head) parse(raw []byte) error {
	copy(sys.BytesOf(h), raw)
	return h.check(len(raw))
}

// check is for a head of which that many bytes arrived.
func (h *head) check(size int) error {
	if h.kind >= frameKinds || h.traffic >= traffics || size != len(h.bytes()) {
		return errBadFrame
	}
	if h.kind != frameEager && (h.size < 0 || h.elements < 0 || h.slot > hostmem.Slots) {
		return errBadFrame
	}
	return nil
}

// handleLocked acts on a frame from p. It does not keep h or body.
func (e *Engine) handleLocked(p *peer, h *head, body []byte) error {
	if p.fate != present {
		return nil
	}
	p.activity++
	switch h.kind {
	case frameEager:
		e.oweAckLocked(p)
		return e.onMessageLocked(p, h, body)
	case frameOffer:
		return e.onMessageLocked(p, h, body)
	case frameChunk:
		return e.onChunkLocked(p, h, body)
	case frameReady, frameTaken, frameRefused:
		e.onReplyLocked(p, h)
	case frameHelp:
		e.onHelpLocked(p, h)
	case frameCredit:
		p.owed[h.traffic] -= int(h.size)
	case frameRecall:
		e.onRecallLocked(p, h)
	case frameRecalled:
		e.onRecalledLocked(p, h)
	case frameRenew:
		return e.onRenewLocked(p, h)
	case frameWithdraw:
		e.onWithdrawLocked(p, h)
	case frameAsk:
		e.onAskLocked(p, h)
	case frameHistory, frameAnswer, frameClosed:
		e.onMemberNewsLocked(p, h)
	case frameNotice:
		return e.onNoticeLocked(p, h, body)
	case frameNoted:
		e.onNotedLocked(p, h)
	case frameAccess:
		return e.onAccessLocked(p, h, body)
	case frameAck:
		e.onAckLocked(p, h)
	case frameHello:
		e.onHelloLocked(p)
	case frameBye:
		e.onByeLocked(p, h)
	}
	return nil
}
