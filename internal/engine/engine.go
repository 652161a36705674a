// Package engine moves messages between ranks. It knows types only by fingerprint, and
// leaves waiting to package progress. Membership, collectives and one-sided calls build
// on it through extension.go.
//
// A small message is one Eager frame: send.go writes it, and drain.go and receive.go read
// it. A large one is a transfer, which transfer.go agrees on and copy.go moves.
//
// The Loop's mutex guards an Engine and all that it points to.
package engine

import (
	"context"
	"math/rand/v2"
	"net"
	"slices"
	"time"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/guard"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/list"
	"github.com/shmcomm/shmcomm/internal/progress"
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
	Timing       progress.Timing

	Recorder  Recorder // nil unless calls are being recorded
	OnRelease func()   // under the lock, once Segment and Annex are no longer touched; may be nil
}

// An Engine is one rank's part in a job.
type Engine struct {
	progress.Loop

	// These never change.
	Config     Config
	Host       *hostmem.Host
	Self       *Peer
	Neighbors  []*Peer // by local rank
	supervisor Supervisor
	local      uint16        // its rank on the host
	laneLimit  int           // the longest body that goes in a lane, and not in the pipe
	left       chan struct{} // closed by StopLocked

	// Unreported is for the world's Close.
	Unreported fault.Backlog
	// Attention has every pass call the supervisor, as news in the segment does.
	Attention bool
	// Awaiting counts the answers that other packages expect with no call waiting.
	Awaiting int

	groups groupTable
	silent bool // the rank has said that it has left, so nobody reads what it writes

	firstLane int  // where the next pass starts, so that one sender cannot keep a wildcard from the others
	satisfied bool // the frame just handled was the last that anything was waiting for

	spare       *Request // the first of those kept for reuse
	spares      int
	transfers   []*transfer            // likewise
	moving      int                    // transfers in use
	completions uint64                 // of requests, so far
	pending     [progress.Soon + 1]int // started requests, by urgency
	guards      map[*Request]*guard.Guard

	backlog []*Peer // those with frames queued
	lastID  uint64
	slots   hostmem.SlotTable
	matched list.List[transfer] // waiting for routeLocked
	copies  copies
}

// New starts an engine, and returns the ranks of its job. If it succeeds, the lock is held.
func New(config Config, supervisor Supervisor) (*Engine, []*Peer, error) {
	e := &Engine{Config: config, supervisor: supervisor, left: make(chan struct{})}
	peers := make([]*Peer, len(config.Host))
	for rank, host := range config.Host {
		peers[rank] = &Peer{Identity: link.Identity{Job: config.Job, Rank: rank}, Host: host, eagerLimit: config.Sizes.EagerRemote}
		if host == config.Host[config.Rank] {
			e.Neighbors = append(e.Neighbors, peers[rank])
		}
	}
	e.Self = peers[config.Rank]
	e.Host = hostmem.Attach(hostmem.Config{
		Rank: slices.Index(e.Neighbors, e.Self), Size: len(e.Neighbors),
		Segment: config.Segment, Annex: config.Annex, LaneBytes: config.Sizes.LaneBytes, SingleCopy: config.SingleCopy,
	})
	e.local, e.laneLimit = uint16(e.Host.Self.Rank), min(longestInLane, e.Host.Self.Out.Shape.MaxBody())
	for local, p := range e.Neighbors {
		p.Neighbor = e.Host.Neighbors[local]
		p.eagerLimit = min(config.Sizes.EagerLocal, e.Host.Pipe.BufferSize())
	}

	loop := progress.Config{Engine: e, Host: e.Host, Timing: config.Timing, Crowded: config.Crowded, Goroutines: config.Goroutines, OnRelease: e.releaseLocked}
	if config.Crowded && !config.Goroutines && len(e.Neighbors) == len(peers) {
		if cpus := sys.UsableCPUs(); cpus < len(peers) {
			loop.CPUs = cpus
		}
	}
	if config.Recorder != nil {
		loop.OnWaited = e.waited
	}
	e.Lock()
	e.Start(loop)
	if config.Listener == nil {
		return e, peers, nil
	}
	if err := e.ListenLocked(config.Listener); err != nil {
		e.StopLocked()
		e.Unlock()
		return nil, nil, err
	}
	for rank, p := range peers {
		if p.Neighbor == nil {
			p.Link = e.Network.Add(p, p.Identity, config.Address[rank], config.Secret, 0)
		}
	}
	return e, peers, nil
}

// ListenLocked gives the rank its network, and takes over listener.
func (e *Engine) ListenLocked(listener net.Listener) error {
	c := &e.Config
	n, err := link.NewNetwork(link.Config{
		Self: e.Self.Identity, Timeout: c.LinkTimeout, BurstGap: c.Timing.BurstGap, Encrypt: c.Network.Encrypt, Dial: c.Dial,
		Lock: e, Reader: (*linkReader)(e), Observer: e.supervisor,
	}, listener)
	if err == nil {
		e.ServeLocked(n)
	}
	return err
}

// FallSilentLocked is for a rank that is about to say that it has gone.
func (e *Engine) FallSilentLocked() {
	e.SettleLocked()
	e.silent = true
}

// StopLocked ends all progress. It lets go of the lock.
func (e *Engine) StopLocked() {
	e.SettleLocked()
	close(e.left)
	e.Loop.StopLocked()
}

func (e *Engine) releaseLocked() {
	if e.Host.Detach(); e.Network != nil {
		e.Network.Poller.Close()
	}
	if e.Config.OnRelease != nil {
		e.Config.OnRelease()
	}
}

// RandomID returns a number that no other rank of any job will pick.
func RandomID() uint64 { return rand.Uint64() }

// NewIDLocked returns a number that this rank has not used before.
func (e *Engine) NewIDLocked() uint64 {
	e.lastID++
	return e.lastID
}

// hasWork reports whether any transfer, queued frame, chunk or link job is pending, even if it cannot move now.
func (e *Engine) hasWork() bool { return e.moving+len(e.copies.chunks) > 0 || e.Network.HasJobs() }

// DueLocked says how soon the lanes need a look.
func (e *Engine) DueLocked() progress.Urgency {
	switch {
	case e.pending[progress.Soon]+e.Awaiting > 0 || e.hasWork():
		return progress.Soon
	case e.pending[progress.Later] > 0:
		return progress.Later
	}
	return progress.Never
}

// put stores value in a map that is made on first use.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
