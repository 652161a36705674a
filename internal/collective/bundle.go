package collective

import (
	"encoding/binary"
	"slices"

	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/engine"
)

// A Parcel is one rank's part for another, on its way through ranks that know
// nothing of its length. That of a long part carries only the length.
type Parcel struct {
	From, To int // ranks of the communicator; To may be Nobody, if it is for all
	Length   int
	Data     []byte // all of the part, or none
}

// A Bundle is parcels that travel as one message. Its memory is kept for later calls.
type Bundle struct {
	bytes  []byte
	extend engine.Extra // kept, since making one for each receive would allocate
}

// Bundle returns the collective's bundle, emptied.
func (x *Context) Bundle() *Bundle { return x.held.Empty() }

// Outgoing returns a second one, emptied, for the parcels that are to leave the first.
func (x *Context) Outgoing() *Bundle { return x.outgoing.Empty() }

// Empty drops b's parcels, and returns it.
func (b *Bundle) Empty() *Bundle {
	b.bytes = b.bytes[:0]
	return b
}

// Bytes is the message. Adding parcels does not change what it returned.
func (b *Bundle) Bytes() []byte { return b.bytes }

// BundleOf reads what Bytes returned, where it lies.
func BundleOf(message []byte) Bundle { return Bundle{bytes: message} }

// Add copies p to the end of the bundle.
func (b *Bundle) Add(p Parcel) {
	var label [choose.ParcelLabel]byte
	word := uint64(p.Length) << 1
	if len(p.Data) > 0 {
		word |= 1
	}
	binary.LittleEndian.PutUint32(label[0:], uint32(p.From))
	binary.LittleEndian.PutUint32(label[4:], uint32(p.To))
	binary.LittleEndian.PutUint64(label[8:], word)
	b.bytes = append(append(b.bytes, label[:]...), p.Data...)
}

// All yields the parcels that the bundle had when it began. To filter in place,
// range over a copy of the Bundle, and add to the emptied original.
func (b Bundle) All(yield func(Parcel) bool) {
	for rest := b.bytes; len(rest) > 0; {
		word := binary.LittleEndian.Uint64(rest[8:])
		p := Parcel{
			From:   int(int32(binary.LittleEndian.Uint32(rest[0:]))),
			To:     int(int32(binary.LittleEndian.Uint32(rest[4:]))),
			Length: int(word >> 1),
		}
		rest = rest[choose.ParcelLabel:]
		if word&1 != 0 {
			p.Data, rest = rest[:p.Length], rest[p.Length:]
		}
		if !yield(p) {
			return
		}
	}
}

// StartRecvBundle starts a receive that adds a member's parcels to b, which must
// be left alone until Complete.
func (t *Team) StartRecvBundle(from int, b *Bundle) {
	if b.extend.Allocate == nil {
		b.extend.Allocate = func(size int) []byte {
			had := len(b.bytes)
			b.bytes = slices.Grow(b.bytes, size)[:had+size]
			return b.bytes[had:]
		}
	}
	t.startRecvWith(from, &b.extend)
}
