package hostmem

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// pass sends a body of that size and reads it, as the engine does. It returns the
// ticket, which is zero if the body went in the lane.
func pass(t *testing.T, from, to *Host, size int) Ticket {
	t.Helper()
	out, data := &from.Neighbors[to.Self.Rank].Out, pattern(size)
	_, room, ok := out.Reserve(1, size, true)
	if !ok {
		t.Fatal("the lane is full")
	}
	out.Fill(room, data)
	onTray := out.OnTray()
	out.Commit()

	in := to.Lanes[from.Self.Rank]
	_, body, _, _ := in.Peek()
	var ticket Ticket
	if onTray {
		ticket = *sys.At[Ticket](body)
		body = to.Trays.Body(ticket)
	}
	if !bytes.Equal(body, data) {
		t.Fatalf("a body of %d bytes with ticket %+v arrived changed", size, ticket)
	}
	in.Release()
	if onTray {
		to.Trays.Keep(to.Neighbors[from.Self.Rank], ticket)
	} else {
		to.Trays.Heard(to.Neighbors[from.Self.Rank], size)
	}
	return ticket
}

func TestAReplyGoesOnTheTrayThatTheMessageCameOn(t *testing.T) {
	hosts := attachAll(2)
	size := hosts[0].Trays.small
	pass(t, hosts[0], hosts[1], size)
	first := pass(t, hosts[1], hosts[0], size)
	if first == (Ticket{}) {
		t.Fatal("a reply got no tray")
	}
	for i := range 4 * trayMemory {
		if next := pass(t, hosts[i%2], hosts[1-i%2], size); next != first {
			t.Fatalf("message %d has ticket %+v, want %+v", i, next, first)
		}
	}
}

func TestLargeTraysAreUsedInTurn(t *testing.T) {
	hosts := attachAll(2)
	uses := map[Ticket]int{}
	for i := range 4 * trayMemory {
		if ticket := pass(t, hosts[i%2], hosts[1-i%2], hosts[0].Trays.large); i >= 2*trayMemory {
			uses[ticket]++
		}
	}
	if len(uses) != 2*largeTrays || uses[Ticket{}] > 0 {
		t.Errorf("the uses of each ticket are %v", uses)
	}
}

func TestTraysAreNotSpentOnARankThatNeverReplies(t *testing.T) {
	hosts := attachAll(2)
	for range 2 * traysPerRank {
		if ticket := pass(t, hosts[0], hosts[1], 200); ticket != (Ticket{}) {
			t.Fatalf("it got ticket %+v", ticket)
		}
	}
}

func TestLargeTraysStayWithTheRanksThatExchangeThem(t *testing.T) {
	hosts := attachAll(3)
	size := hosts[0].Trays.large
	for i := range 2 * trayMemory {
		pass(t, hosts[i%2], hosts[1-i%2], size)
	}
	for i := range 2 * traysPerRank {
		if ticket := pass(t, hosts[i%2], hosts[2], size); ticket != (Ticket{}) {
			t.Fatalf("a rank that only receives got ticket %+v", ticket)
		}
	}
}

func TestATrayThatIsNotUsedGoesBackToItsOwner(t *testing.T) {
	hosts := attachAll(3)
	pass(t, hosts[1], hosts[0], 200)
	pass(t, hosts[0], hosts[1], 200)
	out := &hosts[0].Self.block.traysOut
	if out.Load() == 0 {
		t.Fatal("rank 0 has lent no tray")
	}
	for range trayMemory + 1 {
		pass(t, hosts[2], hosts[1], 200)
		if ticket := pass(t, hosts[1], hosts[2], 200); ticket.owner == 0 {
			t.Fatalf("rank 2 got ticket %+v", ticket)
		}
	}
	if out.Load() != 0 {
		t.Errorf("rank 0 still misses trays %b", out.Load())
	}
}

func TestACancelledRecordKeepsItsTray(t *testing.T) {
	hosts := attachAll(2)
	pass(t, hosts[1], hosts[0], 200)
	out := &hosts[0].Neighbors[1].Out
	out.Reserve(1, 200, true)
	reserved := out.tray
	out.Cancel()
	if ticket := pass(t, hosts[0], hosts[1], 200); ticket != reserved || ticket == (Ticket{}) {
		t.Errorf("the next record has ticket %+v, and the cancelled one had %+v", ticket, reserved)
	}
}

func TestEveryTrayThatIsOutHasOneHolder(t *testing.T) {
	hosts, random := attachAll(4), rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		pass(t, hosts[random.IntN(4)], hosts[random.IntN(4)], 1+random.IntN(hosts[0].Trays.large))
		var held [4]uint32
		for _, h := range hosts {
			for i, k := range h.Trays.kept {
				if h.Trays.held&(1<<i) == 0 {
					continue
				}
				if held[k.owner]&(1<<k.number) != 0 {
					t.Fatalf("tray %+v is held twice", k)
				}
				held[k.owner] |= 1 << k.number
			}
		}
		for rank, h := range hosts {
			if out := h.Self.block.traysOut.Load(); out != held[rank] {
				t.Fatalf("rank %d's trays %b are out, but %b are held", rank, out, held[rank])
			}
		}
	}
}

func TestAGarbledTicketStandsForNothing(t *testing.T) {
	trays := &attachAll(2)[0].Trays
	for _, k := range []Ticket{
		{},
		{owner: 2, size: 1},
		{number: traysPerRank, size: 1},
		{size: uint32(trays.small + 1)},
		{number: smallTrays, size: uint32(trays.large + 1)},
	} {
		if trays.Body(k) != nil {
			t.Errorf("%+v has a body", k)
		}
	}
}
