package hostmem

import "math/bits"

// A tray holds the body of a frame in place of the lane, and goes with it to the
// receiver, which puts a later body for that sender on the same tray. It has
// read those cache lines, so it need not take them from another core before it
// writes, as it must in a lane. Where two ranks both send, that halves the traffic
// between their caches.
//
// Every rank has a few, and they pass only between their owner and its neighbors, so
// a rank touches no memory but that of its peers. One rank at a time holds a tray.
// Nothing depends on getting one: without, the body goes in the lane. So a rank that
// falls idle simply keeps those that it holds.
const (
	smallTrays, largeTrays = 6, 4
	traysPerRank           = smallTrays + largeTrays

	// A tray's size is that part of all the lanes into a rank.
	smallTrayShare, largeTrayShare = 64, 8

	// trayMemory is how many trays a rank may read before one that it has not
	// used goes back to its owner's shelf.
	trayMemory = 32
	// mostEarned keeps one busy neighbor from taking every small tray.
	mostEarned = 4
)

// A Ticket stands in a lane for a body that is on a tray. The zero Ticket is for none.
type Ticket struct {
	owner, number uint16 // a local rank, and which of its trays
	size          uint32 // of the body
}

// TicketSize is a Ticket's size in memory.
const TicketSize = 8

type trayClass uint8

const (
	smallTray trayClass = iota
	largeTray
	noTray
)

// trayNumbers has a bit for each of a rank's trays of a class.
var trayNumbers = [noTray]uint32{1<<smallTrays - 1, (1<<largeTrays - 1) << smallTrays}

// Trays are the host's, as one rank sees them: where each lies, and which it holds.
// They are for one goroutine at a time.
type Trays struct {
	host         *Host
	small, large int // the sizes of one
	kept         [trayMemory]Ticket
	held         uint32 // a bit for each of kept that is still here
	next         int    // the index in kept of the next to come
}

// Largest is the longest body that a tray holds.
func (t *Trays) Largest() int { return t.large }

func (t *Trays) classOf(size int) trayClass {
	switch {
	case size <= t.small:
		return smallTray
	case size <= t.large:
		return largeTray
	}
	return noTray
}

// Body returns what a ticket stands for, or nil if no rank can have written it.
// All of its capacity is the tray's.
func (t *Trays) Body(k Ticket) []byte {
	if int(k.owner) >= len(t.host.Neighbors) || k.number >= traysPerRank {
		return nil
	}
	offset, room := int(k.number)*t.small, t.small
	if k.number >= smallTrays {
		offset, room = smallTrays*t.small+int(k.number-smallTrays)*t.large, t.large
	}
	if k.size == 0 || k.size > uint32(room) {
		return nil
	}
	return t.host.Neighbors[k.owner].trays[offset : offset+int(k.size) : offset+room]
}

// Keep takes a tray that this rank has finished reading from n, or took for n and did not send.
func (t *Trays) Keep(n *Neighbor, k Ticket) {
	if k.number >= smallTrays {
		t.Heard(n, int(k.size))
	}
	if t.held&(1<<t.next) != 0 {
		t.shelve(t.kept[t.next])
	}
	t.kept[t.next] = k
	t.held |= 1 << t.next
	t.next = (t.next + 1) % trayMemory
}

// Heard notes a body that came from a neighbor in the lane, or on a large tray. For each, up
// to a few, this rank may send it one small tray from the shelf, or one large tray of its own
// from anywhere. So the shelf is not emptied for a rank that only receives.
func (t *Trays) Heard(from *Neighbor, size int) {
	if class := t.classOf(size); class != noTray {
		from.earned[class] = min(from.earned[class]+1, mostEarned)
	}
}

// take finds a tray for a body. Warm says that the last body on it was at least half as long.
//
// Of small trays it takes the newest. Large ones are all used in turn: a recent Xeon reads
// another core's lines in nearly half the time once over 250 KB pass before they come round.
func (t *Trays) take(to *Neighbor, size int) (k Ticket, warm bool) {
	class := t.classOf(size)
	if class == noTray {
		return Ticket{}, false
	}
	inTurn, earned := class == largeTray, &to.earned[class]
	for held := bits.RotateLeft32(t.held, -t.next); held != 0; {
		age := bits.Len32(held) - 1 // the newest
		if inTurn {
			age = bits.TrailingZeros32(held)
		}
		held &^= 1 << age
		index := (age + t.next) % trayMemory
		k := t.kept[index]
		own := int(k.owner) == t.host.Self.Rank
		if trayNumbers[class]&(1<<k.number) == 0 || !own && int(k.owner) != to.Rank {
			continue
		}
		if inTurn && *earned > 0 && t.shelved(class) != 0 {
			break
		}
		if inTurn && own {
			if *earned == 0 {
				continue
			}
			*earned--
		}
		t.held &^= 1 << index
		return Ticket{k.owner, k.number, uint32(size)}, 2*int(k.size) >= size
	}
	shelved := t.shelved(class)
	if *earned == 0 || shelved == 0 {
		return Ticket{}, false
	}
	*earned--
	self, number := t.host.Self, bits.TrailingZeros32(shelved)
	self.block.traysOut.Or(1 << number)
	return Ticket{uint16(self.Rank), uint16(number), uint32(size)}, false
}

// shelved has a bit for each of this rank's own trays that is not out. Only the
// owner takes them out, so one that it sees here is its to take.
func (t *Trays) shelved(class trayClass) uint32 {
	return trayNumbers[class] &^ t.host.Self.block.traysOut.Load()
}

func (t *Trays) shelve(k Ticket) {
	t.host.Neighbors[k.owner].block.traysOut.And(^uint32(1 << k.number))
}
