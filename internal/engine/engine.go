// Package engine moves messages between ranks: it matches them with receives,
// drives both transports, waits, and turns failures into errors. It knows types
// only by fingerprint, and collectives only by signature.
//
// One mutex guards an Engine and all that it points to. A method of Engine,
// Group, Collective or waiter whose name ends in Locked needs it held, and any
// other needs it not held. The smaller types are only ever used under it.
//
// Only these let go of the lock, so only their callers see state change in
// mid-call: pauseLocked, moveLocked and whatever waits through them. Nothing
// sleeps while holding it.
package engine

import (
	"context"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Config is what start-up learned about the job.
type Config struct {
	Job    uint64
	Secret string
	Rank   int
	Host   []int // for each rank, the lowest one that shares its segment

	Segment []byte // at least hostmem.Size bytes, zero when the first rank starts
	Annex   annex.Store

	Listener    net.Listener // nil in a job of one host
	Address     []string
	LinkTimeout time.Duration
	Iface       string
	Network     job.Network
	Dial        func(ctx context.Context, address string, timeout time.Duration) (net.Conn, error) // link.Dial if nil

	Crowded    bool // ranks outnumber CPUs
	Goroutines bool // the ranks share one process
	SingleCopy bool
	// CheckBuffers has the race detector report the use of a pending request's buffer.
	CheckBuffers bool
	Sizes        Sizes
	Timing       Timing

	Narrator Narrator
	Recorder Recorder // nil unless calls are being recorded

	// The hooks may be nil. Each runs at most once.
	OnAbort   func(err error, own bool) // under the lock; own if this rank aborted
	OnBlame   func(rank int)            // without the lock, when a call first fails because of that world rank
	OnClose   func(aborted bool)        // without the lock, when the world has closed
	OnRelease func()                    // under the lock, once Segment and Annex are no longer touched
}

// An Engine is one rank's part in a job.
type Engine struct {
	// These never change.
	config      Config
	born        time.Time
	epoch       time.Duration // born, on the machine's monotonic clock
	host        *hostmem.Host
	self        *peer
	local       uint16  // its rank on the host
	neighbors   []*peer // by local rank
	inboxes     []inbox // one for each of host.Lanes
	laneRecords int     // that each holds
	world       *Group
	observed    bool          // calls are recorded, or their buffers checked
	left        chan struct{} // closed when Close has left the job

	// alerts changes whenever a waiter that is spinning should look again.
	alerts     atomic.Uint32
	blaming    sync.Once
	background sync.WaitGroup

	mu      sync.Mutex
	groups  groupTable
	peers   map[link.Identity]*peer // by the name that each gives in a handshake
	network *network                // nil until a peer is on another host
	output  output
	// firstLane is the one after the last that ended a wait. Reading starts there,
	// so that one sender cannot keep a wildcard from the others.
	firstLane int
	spare     spares
	receipts  spares
	mover     mover
	duty      duty
	news      news
	users     users
	closing   closing

	unreported unreported
}

// New starts an engine and returns its world.
func New(config Config) (*Group, error) {
	e := &Engine{config: config, born: time.Now(), epoch: sys.Monotonic(), peers: map[link.Identity]*peer{}, left: make(chan struct{})}
	e.observed = config.Recorder != nil || sys.Race && config.CheckBuffers
	e.mu.Lock()
	defer e.mu.Unlock()
	members := make([]*peer, len(config.Host))
	for rank, host := range config.Host {
		p := &peer{identity: link.Identity{Job: config.Job, Rank: rank}, host: host, eagerLimit: config.Sizes.EagerRemote}
		if host == config.Host[config.Rank] {
			e.neighbors = append(e.neighbors, p)
		} else {
			p.remote = &remote{address: config.Address[rank], secret: config.Secret}
		}
		members[rank], e.peers[p.identity] = p, p
	}
	e.self = members[config.Rank]
	e.attachHostLocked()
	e.duty.init(&config, e.tick)
	e.users.release = e.releaseLocked
	e.users.add() // until the world's Close has ended
	e.world = e.addGroupLocked(config.Job, "world", members)

	if config.Listener != nil {
		if err := e.startNetworkLocked(config.Listener); err != nil {
			e.duty.timer.Stop()
			return nil, err
		}
		e.keepInTouchLocked()
	}
	e.background.Go(e.keep)
	return e.world, nil
}

// RandomID returns a number that no other rank of any job will pick.
func RandomID() uint64 { return rand.Uint64() }

// now is a monotonic clock that is never zero. The lock may be held or not.
func (e *Engine) now() time.Duration { return time.Since(e.born) + 1 }

// progressLocked does a bounded amount of the work that needs no system call to
// find, except the copying of large messages, which is moveLocked's. It may stop
// reading a lane once until, which may be nil, is done.
func (e *Engine) progressLocked(until *request) {
	if e.closing.left {
		return
	}
	if e.host.HasNews() {
		e.readNewsLocked()
	}
	first := e.firstLane
	for lanes := e.lanesLocked(); lanes != 0; lanes &= lanes - 1 {
		if lane := e.laneAtLocked(lanes); e.inboxes[lane].ready() {
			if until != nil && until.state != done {
				first = lane + 1
			}
			e.drainLocked(&e.inboxes[lane], until, false)
		}
	}
	e.firstLane = first
	if !e.mover.pulls.empty() {
		e.endPullsLocked()
	}
	if len(e.output.backlog) > 0 {
		e.flushBacklogLocked()
	}
	if len(e.output.bursts) > 0 {
		e.pushBurstsLocked()
	}
	if !e.duty.collectives.empty() {
		e.checkFlagsLocked()
	}
	if len(e.closing.parting) > 0 {
		e.partLocked()
	}
}

// pollLocked is progressLocked with a look at the sockets, which costs a system call.
func (e *Engine) pollLocked() {
	e.pollSocketsLocked()
	e.progressLocked(nil)
}
