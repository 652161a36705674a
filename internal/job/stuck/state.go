// Package stuck finds out whether a job's ranks are waiting for each other, and says
// what each is doing. It serves shmrun and ranks that are goroutines alike.
package stuck

import (
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/job/control"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Only tests change these, before ranks start.
var (
	// After is how long a rank must have stood still to count as stuck.
	After = 10 * time.Second
	// IdleCPU is the most that a process uses between two looks without counting as one that computes.
	IdleCPU = 100 * time.Millisecond
)

const (
	looksInAfter = 4
	// maxUnreceived is how many of a rank's messages are listed.
	maxUnreceived = 3
)

// A Rank watches one rank from its own process. It costs its calls nothing: it only looks, now and then.
type Rank struct {
	world     *collective.Group
	goroutine string // that runs the program
	alone     bool   // the process has no other rank

	mu       sync.Mutex
	activity uint64        // at the last look
	cpuTime  time.Duration // the same
	looks    int           // in a row that found it waiting, with nothing moved
}

// NewRank is called on the goroutine that runs the rank's program.
func NewRank(world *collective.Group, alone bool) *Rank {
	return &Rank{world: world, goroutine: collective.Goroutine(), alone: alone}
}

// Looks ticks when Look is due.
func Looks() *time.Ticker { return time.NewTicker(After / looksInAfter) }

// Look reports whether the rank has become still, or has stopped being so.
func (r *Rank) Look() (changed bool) {
	_, _, waiting := r.waits()
	activity, cpuTime := r.world.Activity(), sys.CPUTime()
	r.mu.Lock()
	defer r.mu.Unlock()
	was := r.looks > looksInAfter
	switch {
	case !waiting:
		r.looks = 0
	case activity != r.activity || cpuTime-r.cpuTime > IdleCPU:
		r.looks = 1
	default:
		r.looks++
	}
	r.activity, r.cpuTime = activity, cpuTime
	return was != (r.looks > looksInAfter)
}

// Still reports whether the looks have found the rank waiting, with nothing moving, for long enough.
func (r *Rank) Still() bool {
	activity := r.world.Activity()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.looks > looksInAfter && activity == r.activity
}

// waits lists the calls that are asleep, and reports whether the rank needs them to end. Calls that
// are queued behind its own work do not show that, so they are listed only if there are no others.
func (r *Rank) waits() (waits []collective.Wait, entered map[uint64]uint64, needed bool) {
	waits, entered = r.world.State()
	waits = slices.DeleteFunc(waits, r.isServing)
	if needed = slices.ContainsFunc(waits, func(w collective.Wait) bool { return !w.Queued }); needed {
		waits = slices.DeleteFunc(waits, func(w collective.Wait) bool { return w.Queued })
	}
	return waits, entered, needed
}

// State says what the rank's calls are waiting for.
func (r *Rank) State(kind control.Kind) control.Message {
	waits, entered, needed := r.waits()
	state := control.Message{Kind: kind, Entered: entered, Still: needed && r.Still()}
	for _, w := range waits {
		wait := control.Wait{Call: w.Call, Comm: w.Group, CommID: w.GroupID, Peer: w.Peer, For: w.For, Collective: w.Seq, Members: w.Members, Guests: w.Guests}
		switch {
		case w.Seq > 0:
		case w.Tag == engine.AnyTag:
			wait.Tag = "any"
		default:
			wait.Tag = strconv.Itoa(w.Tag)
		}
		state.Waits = append(state.Waits, wait)
	}
	return state
}

// FullState adds where the rank is, and what lies unreceived.
func (r *Rank) FullState(stacks Stacks) control.Message {
	goroutines := slices.Insert(r.world.Functions(), 0, r.goroutine)
	state := r.State(control.State)
	state.Still = state.Still && !stacks.busy(goroutines)
	state.Unreceived, state.MoreUnreceived = r.world.Unreceived(maxUnreceived)
	state.Places = stacks.places(goroutines, r.alone)
	if r.alone {
		state.Host, _ = os.Hostname() // without it there is still the process's number
		state.Process = os.Getpid()
	}
	return state
}
