package shm

import (
	"sync/atomic"
	"time"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// A Doorbell lets one side sleep until the other has news, and costs the other
// a system call only when somebody has declared sleep. The two sides do:
//
//	ticket := bell.Arm()          publish the news
//	if there is no news {         bell.Ring()
//		bell.Wait(ticket, 0)
//	}
//
// Each side stores before it loads, so one of them sees the other. The look
// between Arm and Wait is what prevents a lost wake-up.
type Doorbell struct {
	// word counts wakes in steps of two; its lowest bit is armed.
	word atomic.Uint32
}

const armed = 1

// A Ticket is a doorbell's state at some moment. Wait returns once it is stale.
type Ticket uint32

// NewDoorbell lays a doorbell over the first four bytes of mem, which must be
// aligned to four. Give it a cache line that is seldom written.
func NewDoorbell(mem []byte) *Doorbell { return sys.At[Doorbell](mem) }

// Arm declares sleep: the next Ring wakes the sleepers and disarms the bell.
func (d *Doorbell) Arm() Ticket { return Ticket(d.word.Or(armed) | armed) }

// Disarm withdraws Arm, to spare the other side its system call.
func (d *Doorbell) Disarm() {
	if d.word.Load()&armed != 0 {
		d.word.And(^uint32(armed))
	}
}

// Ticket is Arm without the declaration, for a sleep that only Wake should end.
func (d *Doorbell) Ticket() Ticket { return Ticket(d.word.Load()) }

// Wait sleeps until a wake after the ticket was taken or, if timeout is
// positive, for that long. It may return early.
func (d *Doorbell) Wait(t Ticket, timeout time.Duration) {
	sys.FutexWait(&d.word, uint32(t), timeout)
}

// Ring wakes the sleepers if the bell is armed.
func (d *Doorbell) Ring() {
	if d.word.Load()&armed != 0 {
		d.Wake()
	}
}

// Wake wakes the sleepers, armed or not.
func (d *Doorbell) Wake() {
	for {
		old := d.word.Load()
		if d.word.CompareAndSwap(old, old&^armed+2) {
			sys.FutexWake(&d.word)
			return
		}
	}
}
