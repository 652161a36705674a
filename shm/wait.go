package shm

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// A half is one direction of a conn.
type half struct {
	mu         sync.Mutex // held throughout a Read or a Write
	own, other *endSignals
	opposite   *endSignals // the peer's in the other direction
	shut       atomic.Bool // by CloseRead or CloseWrite
	deadline   deadline
	// woken holds a token after anything that may end a wait. One that is stale only costs a look.
	woken chan struct{}

	// Under mu. After spinning in vain, the next waits sleep at once: twice as many each time.
	skips, penalty int
	losses         int // rises with each lost time slice, and falls with each spin that pays

	_ [64]byte // the halves are used by different goroutines
}

func (h *half) init(own, other, opposite *endSignals) {
	h.own, h.other, h.opposite, h.woken = own, other, opposite, make(chan struct{}, 1)
	h.deadline.wake = h.wake
}

func (h *half) wake() {
	select {
	case h.woken <- struct{}{}:
	default:
	}
}

// A wait goes through these stages, with a look by its caller after each pause:
//
//	spin    PAUSE, for about as long as a prompt answer takes
//	yield   letting other goroutines and threads run, the peer perhaps among them
//	arm     telling the peer that it is about to sleep
//	sleep   until it is woken; then it arms again
const (
	spins      = 128
	yieldLimit = 50 * time.Microsecond
	maxPenalty = 64
	// The time that the peer takes to wake does not count, up to wakeLimit. Otherwise, where
	// waking is slow, two ends that had once slept would never again spin with success.
	wakeLimit = 400 * time.Microsecond

	// A yield that takes this long has given a time slice to some busy thread, whereas a
	// sleeper is woken at once. That costs as much as thousands of sleeps, so if it
	// happens again within lossMemory waits, more and more of them follow.
	lostSlice                = 500 * time.Microsecond
	lossMemory, maxLossSkips = 256, 4096
)

// spinners counts the process's waits that are yielding. Many would keep the rest of the program from its CPUs.
var spinners atomic.Int32

type wait struct {
	half     *half
	pauses   int
	since    time.Time     // of the first yield
	yielded  time.Duration // in all
	excused  time.Duration // of that, while the peer was waking
	sleeping bool          // it has stopped spinning
	armed    bool
}

func (w *wait) pause() {
	h := w.half
	if w.pauses++; w.pauses == 1 && h.skips > 0 {
		h.skips--
		w.sleeping = true
	}
	switch {
	case w.sleeping:
		if w.armed = !w.armed; w.armed {
			h.own.rest.Store(asleep)
		} else {
			<-h.woken
			h.own.rest.Store(awake)
		}
	case w.pauses <= spins:
		sys.Pause()
	case !w.yield():
		h.penalty = min(2*h.penalty+1, maxPenalty)
		h.skips, w.sleeping = max(h.skips, h.penalty), true
	}
}

// yield reports false if that stage is over.
func (w *wait) yield() bool {
	h := w.half
	if w.since.IsZero() {
		w.since = time.Now()
	}
	defer spinners.Add(-1)
	if int(spinners.Add(1)) > max(runtime.GOMAXPROCS(0)/2, 1) {
		return false
	}
	peerWaking := h.other.rest.Load() == waking || h.opposite.rest.Load() == waking
	runtime.Gosched()
	sys.Yield()
	// Judged afterwards, since a yield that lost the CPU has not paid even if the answer has come meanwhile.
	return w.mayGoOn(time.Since(w.since), peerWaking)
}

// mayGoOn takes the time in all of w's yields so far.
func (w *wait) mayGoOn(yielded time.Duration, peerWaking bool) bool {
	last := yielded - w.yielded
	w.yielded = yielded
	if h := w.half; last > lostSlice {
		h.skips = min(4*h.losses, maxLossSkips)
		h.losses = h.skips + lossMemory
		return false
	}
	if peerWaking {
		w.excused = min(w.yielded, wakeLimit)
	}
	return w.yielded-w.excused <= yieldLimit
}

// succeeded ends a wait, which need not have paused, and readies w for another.
func (w *wait) succeeded() {
	switch h := w.half; {
	case w.pauses == 0:
		return
	case !w.sleeping:
		h.penalty, h.losses = 0, max(h.losses-1, 0)
	case w.armed:
		h.own.rest.Store(awake)
	}
	*w = wait{half: w.half}
}

// A deadline costs a call one load, and no look at the clock.
type deadline struct {
	passed atomic.Bool
	wake   func()

	mu    sync.Mutex
	at    time.Time
	timer *time.Timer // made on first use
}

func (d *deadline) err() error {
	if d.passed.Load() {
		return os.ErrDeadlineExceeded
	}
	return nil
}

// set takes the zero time for none.
func (d *deadline) set(at time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.at = at
	d.judgeLocked()
}

// judgeLocked goes by the time that is set now, so a timer that fires late for an earlier one does no harm.
func (d *deadline) judgeLocked() {
	var left time.Duration
	if !d.at.IsZero() {
		left = time.Until(d.at)
	}
	passed := !d.at.IsZero() && left <= 0
	d.passed.Store(passed)
	switch {
	case left > 0 && d.timer == nil:
		d.timer = time.AfterFunc(left, d.fire)
	case left > 0:
		d.timer.Reset(left)
	case d.timer != nil:
		d.timer.Stop()
	}
	if passed {
		d.wake()
	}
}

func (d *deadline) fire() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.judgeLocked()
}
