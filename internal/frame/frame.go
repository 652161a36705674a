// Package frame is the wire format. Lanes and links both carry frames: a head,
// laid out as in memory, and a body. Frames from one rank to another arrive in order.
// Any change here needs a new link.Version.
package frame

import (
	"errors"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// A Kind says what a frame is for, and so which fields of its head count.
type Kind uint8

// Package engine handles these.
const (
	Eager   Kind = iota // a whole message
	RTS                 // request to send: a message's envelope, without its data unless Head.Whole
	CTS                 // clear to send; with Flag, for one empty Data in place of the data
	Data                // a chunk of the data
	Done                // the receiver needs nothing more of the transfer
	Refused             // the RTS's communicator is closed or broken
	Credit              // Size bytes of credit are free again

	Recall   // set the RTS aside, unless it has matched
	Recalled // it is set aside
	Renew    // if it is set aside, take it as newly sent
	Withdraw // no data will come; with Flag, the send was not cancelled, so the message is lost

	// Package member handles these.
	Watch  // say when you close the communicator
	Closed // the sender has closed it; Call was its last
	Notice // of a death, an abort or a break; with an ID, answer with Noted
	Noted  // with Flag, the sender is passing the notice on
	Ping   // answer with Pong
	Pong   // with Flag, the answer to Bye
	Bye    // the sender is leaving; Call was its last on the world
	Shrink // a step in agreeing on who survives; the sender also watches, as by Watch

	Leaving  // the sender is about to say Bye; answer with Relieved
	Relieved // others would now see the sender die; its successor is Size places on
	Left     // a set of the world's ranks that have left, from its byte Size

	// Package collective handles these.
	Ask     // was Call yours too? With Flag, answer even if so
	History // Call was one of the sender's
	Answer  // Call is the sender's of that number; with Flag, it was too long ago

	Access // a one-sided call, for package rma

	// Package link handles these.
	Hello // the first from the rank that dialled; with a body, part of a handshake for new keys
	Ack   // only carries the link's count of frames read

	Kinds

	// Lost never travels. An unexpected RTS becomes one when its data can no longer come.
	Lost = Kinds
)

// Urgent frames need an answer even if the rank's program is not in a call.
func (k Kind) Urgent() bool {
	return k == Recall || k == Watch || k == Notice || k == Ping || k == Ask || k == Shrink || k == Left
}

// Traffic keeps the program's messages apart from those of collectives. Each has its own queues and credits.
type Traffic uint8

const (
	User Traffic = iota
	Collective
	Traffics

	// Unmatched is for Data that is part of no message, such as a one-sided call's.
	Unmatched = Traffics
)

// An Envelope is all the head that an eager message of the program's has. With
// the ring's own 8 bytes, it leaves 24 of a cache line for the body.
type Envelope struct {
	Group   uint64
	Type    uint64 // the elements' fingerprint, less NotNil for a nil slice
	Tag     int32
	Source  int32  // the sender's rank in the group
	Count   uint32 // of elements, in an Eager
	Local   uint16 // in a lane, which may be shared: the sender's rank on its host; see BufferShift
	Kind    Kind
	Traffic Traffic
}

// BufferShift places the number of a pipe buffer in Local. The frame's body is then in that buffer, and
// the lane has only its length, as a uint32.
const BufferShift = 12

// NotNil is set in every fingerprint.
const NotNil = 1

// A Head travels only as far as its kind needs; see Len. The rest of one that has arrived is garbage.
type Head struct {
	Envelope

	ID   uint64 // of a transfer; unique among the sender's
	Slot uint32 // the number of an RTS's hostmem.Slot, or 0
	Flag uint32
	Size int64

	Elements int64
	Address  uintptr // of an RTS's buffer, in its sender's process

	Call Signature
}

// Where a head may end.
const (
	EnvelopeLen = 32
	shortLen    = 56 // still in the first cache line
	longLen     = 72
	MaxLen      = 112
)

var lengths = [Kinds]uint8{
	Eager: EnvelopeLen, RTS: longLen, CTS: shortLen, Data: shortLen, Done: shortLen, Refused: shortLen, Credit: shortLen,
	Recall: shortLen, Recalled: shortLen, Renew: shortLen, Withdraw: shortLen,
	Watch: EnvelopeLen, Closed: MaxLen, Notice: shortLen, Noted: shortLen, Ping: EnvelopeLen, Pong: shortLen, Bye: MaxLen, Shrink: shortLen,
	Leaving: EnvelopeLen, Relieved: shortLen, Left: shortLen,
	Ask: MaxLen, History: MaxLen, Answer: MaxLen, Access: MaxLen, Hello: EnvelopeLen, Ack: EnvelopeLen,
}

// Len is how much of h travels. A message of a collective carries its signature.
func (h *Head) Len() int {
	if h.Traffic == Collective && h.Kind <= RTS {
		return MaxLen
	}
	return int(lengths[h.Kind])
}

// Bytes is that part of h.
func (h *Head) Bytes() []byte { return sys.BytesOf(h)[:h.Len()] }

// Of returns an otherwise empty head.
func Of(kind Kind) Head { return Head{Envelope: Envelope{Kind: kind}} }

// ErrBad is for a frame that no sound rank can have sent.
var ErrBad = errors.New("it sent a frame that makes no sense")

// Valid checks a head of which that many bytes have arrived.
func (h *Head) Valid(length int) bool {
	return length == EnvelopeLen && h.Kind == Eager && h.Traffic == User || h.valid(length)
}

func (h *Head) valid(length int) bool {
	if h.Kind >= Kinds || length != h.Len() || h.Traffic >= Traffics && (h.Kind != Data || h.Traffic > Unmatched) {
		return false
	}
	return length == EnvelopeLen || h.Kind == Eager || h.Size >= 0 && (h.Kind != RTS || h.Elements >= 0)
}

// Extent returns the elements and the bytes of the message that h and body begin.
func (h *Head) Extent(body []byte) (count, size int) {
	if h.Kind == Eager {
		return int(h.Count), len(body)
	}
	return int(h.Elements), int(h.Size)
}

// Whole reports whether an RTS has all its data in its body. It needs a slot for that, or
// else its sender could withdraw it after a receive had been given the data.
func (h *Head) Whole(body []byte) bool { return h.Slot != 0 && int64(len(body)) == h.Size }

// FlagIf is a Flag that says yes or no.
func FlagIf(yes bool) uint32 {
	if yes {
		return 1
	}
	return 0
}
