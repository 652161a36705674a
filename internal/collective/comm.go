// Package collective is what every collective has in common: a communicator's
// board and levels, the signature of a call, and a Context for each call in
// flight. The algorithms are in the packages below it.
package collective

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/shmcomm/shmcomm/internal/board"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/member"
)

// Config is all that a rank needs in order to start.
type Config struct {
	engine.Config
	member.Hooks
	Forced      choose.Set
	RanksPerCPU int // on this host, rounded up
	// Caches says, by local rank, which last-level cache each rank is bound to. It may be nil.
	Caches []int
	// Above lists the levels above the hosts, innermost first. Each says which of
	// its domains a host lies in. There is always a last, which holds every host.
	Above []func(HostID) int
	// Trace, if not nil, is told of the messages of this rank's collectives.
	Trace func(Event)
}

// SegmentSize is the size of the segment of a host with that many ranks.
func SegmentSize(ranks int, sizes engine.Sizes) int {
	return hostmem.Size(ranks, sizes.LaneBytes) + board.Size(ranks, sizes.StageSlot)
}

// A Comm is a communicator. It has no exported field, since comm.Comm is defined as it.
type Comm struct {
	*common
	messages *engine.Group // its own, two steps nearer
	queue    *queue        // what a call must wait behind
}

// common is what a Comm shares with the copies that Start makes of it.
type common struct {
	group       *Group
	config      *Config
	topology    Topology
	shape       choose.Shape
	oneStepUpTo int
	channelUpTo int
	trees       *Trees // on the board; nil until first used

	// lastChild saves working out a topology, for a program that keeps splitting the same way.
	lastChild struct {
		group    *Group
		topology Topology
	}

	// children counts those that were made from it, by the stem of their names.
	children map[string]int

	// context is for the collectives that run on no channel, one at a time.
	context *Context
}

// NewWorld starts a rank's engine, and returns its world.
func NewWorld(config Config) (*Comm, error) {
	world, err := member.Start(config.Config, config.Hooks, adoptLocked)
	if err != nil {
		return nil, err
	}
	group := GroupOf(world)
	c := newComm(group, &config, topologyOf(group, config.Above))
	if c.sharesHost() {
		ranks := len(c.topology.Local())
		c.context.setBoard(board.New(c.boardConfig(), config.Segment[hostmem.Size(ranks, config.Sizes.LaneBytes):]))
	}
	return c, nil
}

// OwnParts lists what of the segment is best kept near this rank. C is the world.
func (c *Comm) OwnParts() []hostmem.Part {
	sizes, host := &c.config.Sizes, c.group.Host()
	rank, ranks := host.Self.Rank, len(host.Neighbors)
	parts := []hostmem.Part{hostmem.OwnPart(rank, ranks, sizes.LaneBytes)}
	if c.sharesHost() {
		stages := board.StagesOf(rank, ranks, sizes.StageSlot)
		stages.Offset += hostmem.Size(ranks, sizes.LaneBytes)
		parts = append(parts, stages)
	}
	return parts
}

func newComm(group *Group, config *Config, topology Topology) *Comm {
	c := &Comm{&common{group: group, config: config, topology: topology}, group.Messages(), &group.queue}
	c.lastChild.group, c.lastChild.topology = group, topology
	hosts := c.topology.Hosts
	c.shape = choose.Shape{
		Ranks: group.Size(), Board: hosts == 1, Hosts: hosts, Contiguous: c.topology.Contiguous,
		Fewest: c.topology.Fewest, Most: c.topology.Most,
		Room: config.Sizes.StageSlot, Forced: config.Forced, Crowded: config.Crowded, RanksPerCPU: config.RanksPerCPU,
	}
	c.oneStepUpTo, c.channelUpTo = c.shape.OneStepUpTo(), board.ChannelUpTo(c.shape.Room)
	c.context = newContext(c, 0)
	group.engine.Lock()
	defer group.engine.Unlock()
	group.contexts[0] = c.context
	return c
}

// Group is the communicator's ranks and messages. It is nil if c is.
func (c *Comm) Group() *Group {
	if c == nil {
		return nil
	}
	return c.group
}

// Messages is the engine's part of the group. It is nil if c is.
func (c *Comm) Messages() *engine.Group {
	if c == nil {
		return nil
	}
	return c.messages
}

// Topology must not be changed.
func (c *Comm) Topology() *Topology { return &c.topology }

// Shape is what the choice of an algorithm for all the ranks depends on. It must not be changed.
func (c *Comm) Shape() *choose.Shape { return &c.shape }

// OneStep reports whether a collective of all the ranks, with blocks of that size, is one step on the board.
func (c *Comm) OneStep(size int) bool { return size <= c.oneStepUpTo }

func (c *Comm) sharesHost() bool { return len(c.topology.Local()) > 1 }

func (c *Comm) boardConfig() board.Config {
	config := board.Config{Host: c.group.Host(), Waiter: (*boardWaiter)(c.context), Room: c.shape.Room, Spins: c.group.engine.Spins()}
	config.Members = make([]*hostmem.Neighbor, len(c.topology.Local()))
	for member, rank := range c.topology.Local() {
		config.Members[member] = c.group.Members[rank].Neighbor
	}
	return config
}

// Making a communicator takes four steps on every member, within a collective
// on an existing one: Child; CreateBoard; passing on the offsets that it
// returned; OpenBoard. No member may use it until all have succeeded, and any
// that fails must close its group.

// Child makes a communicator, as yet without its board, of a group that was made from c's.
func (c *Comm) Child(members *member.Group) *Comm {
	group := GroupOf(members)
	if last := &c.lastChild; !group.SameMembers(last.group) {
		last.group, last.topology = group, topologyOf(group, c.config.Above)
	}
	return newComm(group, c.config, c.lastChild.topology)
}

// Numbered returns stem for the first child that is named by it, then stem2 and so on.
// So a row and a column differ in name. Every member must call it, within the same collective.
func (c *Comm) Numbered(stem string) string {
	if c.children == nil {
		c.children = map[string]int{}
	}
	c.children[stem]++
	if n := c.children[stem]; n > 1 {
		stem += strconv.Itoa(n)
	}
	return stem
}

// NoBoard is the offset that CreateBoard returns if it made none.
const NoBoard = -1

// BoardOwner is the rank that creates the board of this rank's host.
func (c *Comm) BoardOwner() int { return c.topology.Local()[0] }

// CreateBoard makes the host's board, if this rank is the one to, and returns its offset.
func (c *Comm) CreateBoard() (int64, error) {
	if !c.sharesHost() || c.BoardOwner() != c.group.Rank() {
		return NoBoard, nil
	}
	if err := c.adopt(board.Create(c.boardConfig(), c.group.ID())); err != nil {
		return NoBoard, err
	}
	return c.context.board.Offset(), nil
}

// OpenBoard takes what CreateBoard returned on BoardOwner. If that failed, so
// will the communicator, and there is nothing to do.
func (c *Comm) OpenBoard(offset int64) error {
	if offset == NoBoard || c.context.board != nil {
		return nil
	}
	b, err := board.Open(c.boardConfig(), c.group.ID(), offset)
	if errors.Is(err, board.ErrGone) { // only an owner whose own call has failed closes it so soon
		return fault.New(fault.ErrAborted, "the rank that is to be rank %d of %s has given up making it", c.BoardOwner(), c.group.Name())
	}
	return c.adopt(b, err)
}

func (c *Comm) adopt(b *board.Board, err error) error {
	if err != nil {
		return fmt.Errorf("rank %d cannot get shared memory for another communicator: %w", c.config.Rank, err)
	}
	c.context.setBoard(b)
	c.group.OnRelease(b.Close)
	return nil
}
