// Package engine moves bytes between ranks: it matches messages with receives,
// drives both transports, waits, and turns failures into errors. It knows
// types only by fingerprint, and collectives only by signature.
//
// One mutex guards an Engine and its groups. Methods that begin in lower case
// expect it held unless they say otherwise; exported ones take it. Nothing
// sleeps while holding it.
package engine

import (
	"crypto/rand"
	"encoding/binary"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/job/control"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/shm"
)

// Config is what start-up learned about the job.
type Config struct {
	Job    uint64
	Secret string
	Rank   int
	Host   []int // for each rank, the lowest one that shares its segment

	Segment []byte // SegmentSize bytes, zero when the first rank starts
	Annex   annex.Store

	Listener    net.Listener // nil in a job of one host
	Address     []string
	LinkTimeout time.Duration
	Iface       string

	Crowded    bool // ranks outnumber CPUs
	Goroutines bool // the ranks share one process
	SingleCopy bool
	Forced     uint16 // algorithms that the user asked for; see Call.Forced
	Sizes      Sizes
	Recorder   *control.Recorder // nil unless the job is watched

	// The hooks may be nil. Each runs at most once.
	OnAbort   func(err error, own bool) // under the lock; own if this rank aborted
	OnBlame   func(rank int)            // without the lock, when a call first fails because of that world rank
	OnClose   func(aborted bool)        // without the lock, when the world has closed
	OnRelease func()                    // under the lock, once Segment and Annex are no longer touched
}

// An Engine is one rank's part in a job.
type Engine struct {
	config Config
	born   time.Time
	token  *uint64 // peers read it to prove that they can copy from this process

	host  *hostBlock
	self  *peer
	lanes []*shm.Reader
	local []*peer // by place on the host

	// events changes whenever a waiter outside the lock should look again.
	events   atomic.Uint32
	newsSeen atomic.Uint32 // host.news, when last acted on

	mu        sync.Mutex
	world     *Group
	groups    map[uint64]*Group
	lastGroup *Group // of the last frame; spares most map look-ups
	peers     map[link.Identity]*peer
	network   *network // nil until a peer is on another host

	backlog   []*peer    // peers with output waiting
	copies    []*request // single copies in progress
	transfers uint64     // the last transfer id used
	slots     slotTable
	bulk      uint32 // counts the chunks and pieces moved
	stager    stager // for the lanes
	spare     []*request

	duty
	users       int // waiters and collectives in progress; they keep the segment mapped
	closing     closing
	aborted     error
	abortNote   abortNote // the same, as other ranks are told it
	toldOfDeath bool

	blaming    sync.Once
	allocating sync.Mutex // guards allocator, whose system calls are slow
	allocator  *annex.Allocator
	background sync.WaitGroup
}

// New starts an engine and returns its world.
func New(config Config) (*Group, error) {
	e := &Engine{
		config: config,
		born:   time.Now(),
		token:  new(uint64),
		groups: map[uint64]*Group{},
		peers:  map[link.Identity]*peer{},
	}
	*e.token = RandomID()
	members := make([]*peer, len(config.Host))
	for rank, host := range config.Host {
		p := e.addPeer(link.Identity{Job: config.Job, Rank: rank}, host)
		members[rank] = p
		if host == config.Host[config.Rank] {
			e.local = append(e.local, p)
		} else {
			p.link = &remote{address: config.Address[rank], secret: config.Secret}
		}
	}
	e.self = members[config.Rank]

	layout := newLayout(len(e.local), config.Sizes)
	e.host = layout.hostBlock(config.Segment)
	e.layLanes(layout, slices.Index(e.local, e.self))
	e.self.block.identity = processIdentity{int64(os.Getpid()), sys.Address(sys.BytesOf(e.token)), *e.token}
	e.allocator = annex.NewAllocator(config.Annex, &e.self.block.extents, e.claimAnnex)
	e.slots.init()
	e.duty.init(config)

	e.world = e.addGroup(config.Job, "world", members)
	e.world.board = newBoard(e.world, layout.worldBoard(config.Segment), inSegment)

	e.mu.Lock()
	defer e.mu.Unlock()
	if config.Listener != nil {
		if err := e.startNetwork(config.Listener); err != nil {
			return nil, err
		}
		// With a link from every host's ranks, rank 0 hears of each death and abort and passes it on.
		e.connect(members[0])
	}
	e.background.Go(e.keep)
	return e.world, nil
}

// RandomID returns a number that no other rank of any job will pick.
func RandomID() uint64 {
	var id [8]byte
	rand.Read(id[:])
	return binary.LittleEndian.Uint64(id[:])
}

// now is a monotonic clock that is never zero. It needs no lock.
func (e *Engine) now() time.Duration { return time.Since(e.born) + 1 }

// claimAnnex returns an offset that no other rank will get. It needs no lock.
func (e *Engine) claimAnnex(size int) int64 { return e.host.annexEnd.Add(int64(size)) - int64(size) }

// progress does a bounded amount of all the work that shared memory offers,
// and sends what is waiting. See drain for until, which may be nil.
func (e *Engine) progress(until *request) {
	if e.closing.left {
		return
	}
	if e.hasNews() {
		e.readNews()
	}
	e.drainLanes(until)
	if len(e.copies) > 0 {
		e.advanceCopies()
	}
	if len(e.backlog) > 0 {
		e.flushBacklog()
	}
	if e.watchers.first != nil {
		e.checkWatchers()
	}
}

// poll is progress with a look at the sockets, which costs a system call.
func (e *Engine) poll() {
	if e.network != nil && !e.closing.left {
		e.pollSockets()
	}
	e.progress(nil)
}

// hasNews and hasArrivals need no lock.
func (e *Engine) hasNews() bool { return e.host.news.Load() != e.newsSeen.Load() }

func (e *Engine) hasArrivals() bool {
	for _, lane := range e.lanes {
		if lane.Ready() {
			return true
		}
	}
	return e.hasNews()
}
