package board

import (
	"errors"
	"fmt"
	"math"

	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Config says who a board is for. It has at least two members.
type Config struct {
	Host    *hostmem.Host
	Members []*hostmem.Neighbor // Host.Self among them
	Waiter  Waiter
	Room    int // the most that a post can hold
	Spins   int // how often to look for a post before calling the Waiter
}

// inSegment is the offset of a board that is not in the annex.
const inSegment = -1

// New lays a board over Size bytes that all have their memory already.
func New(config Config, memory []byte) *Board {
	b := lay(config, memory, depth, hostmem.LineSize, stagesOffset(len(config.Members)))
	b.turns, b.stride = stages, stagesSize(b.Size, b.Room)
	return b
}

func lay(config Config, memory []byte, depth, seatsAt, stagesAt int) *Board {
	size := len(config.Members)
	b := &Board{
		Size: size, Room: config.Room, config: config, memory: memory, offset: inSegment,
		header: sys.At[header](memory),
		seats:  make([]seat, size),
		lead:   uint64(depth - 2),
		stages: memory[stagesAt:],
		posted: make([]uint64, size),
	}
	for member, n := range config.Members {
		if b.seats[member] = seatAt(memory[seatsAt+member*seatSize(depth):], depth); n == config.Host.Self {
			b.Rank, b.own = member, &b.seats[member]
		}
	}
	return b
}

// Channel returns one of the small boards that lie beside b. It lasts as long as b, and is not closed.
func (b *Board) Channel(number int, waiter Waiter) (*Board, error) {
	config, seatsAt := b.config, channelSeatsOffset(b.Size)
	config.Waiter, config.Room = waiter, channelRoom(b.Size, b.Room)
	if b.offset != inSegment && !b.header.channels.Load() {
		if err := b.reserve(seatsAt, Channels*b.Size*seatSize(channelDepth)); err != nil {
			return nil, err
		}
		b.header.channels.Store(true)
	}
	stagesAt := stagesOffset(b.Size) + stages*b.Room + number*channelStages*config.Room
	channel := lay(config, b.memory, channelDepth, seatsAt+number*b.Size*seatSize(channelDepth), stagesAt)
	channel.offset, channel.turns, channel.stride = b.offset, channelStages, b.stride
	return channel, nil
}

// A board in the annex belongs to the members that have it mapped. One creates
// it and tells the others its offset; the last to close it gives the range back.
// Their count shares a word with the board's id, so a member that comes too
// late, after the others have failed and gone, cannot join the range's next use.
const userBits = 16

// Create claims a range of the annex and makes a board in it, with a random id.
func Create(config Config, id uint64) (*Board, error) {
	host, class := config.Host, rangeClass(len(config.Members))
	offset, warm := host.ClaimRange(class, rangeSize(config))
	memory, err := host.MapRange(offset, rangeSize(config))
	if err == nil && !warm {
		// The stages get their memory when they are first used.
		if err = host.Annex.Reserve(offset, seatsSize(1<<class)); err != nil {
			host.UnmapRange(offset, memory)
		}
	}
	if err != nil {
		host.ReturnRange(class, offset)
		return nil, err
	}
	b := New(config, memory)
	b.offset = offset
	b.header.users.Store(id<<userBits + 1)
	return b, nil
}

// Offset is what the other members need in order to Open a board from Create.
func (b *Board) Offset() int64 { return b.offset }

// ErrGone means that every member that had a board open has closed it.
var ErrGone = errors.New("the other ranks of its host have given it up")

// Open maps the board that another member has created.
func Open(config Config, id uint64, offset int64) (*Board, error) {
	memory, err := config.Host.MapRange(offset, rangeSize(config))
	if err != nil {
		return nil, err
	}
	b := New(config, memory)
	b.offset = offset
	for {
		users := b.header.users.Load()
		if count := users - id<<userBits; count == 0 || count >= 1<<userBits {
			config.Host.UnmapRange(offset, memory)
			return nil, ErrGone
		}
		if b.header.users.CompareAndSwap(users, users+1) {
			return b, nil
		}
	}
}

func rangeSize(config Config) int { return Size(1<<rangeClass(len(config.Members)), config.Room) }

// Close gives up a board from Create or Open.
func (b *Board) Close() {
	if last := b.header.users.Add(math.MaxUint64)%(1<<userBits) == 0; last {
		b.returnRange()
	}
	b.config.Host.UnmapRange(b.offset, b.memory)
	b.memory, b.header, b.seats, b.own, b.stages = nil, nil, nil, nil, nil
}

// returnRange lets the seats keep their memory if the host will keep the range
// warm. The next board of this class then needs no system call.
func (b *Board) returnRange() {
	host, class := b.config.Host, rangeClass(b.Size)
	if b.header.staged.Swap(false) {
		_ = host.Annex.Discard(b.stages) // here and below, only memory is at stake
	}
	b.header.recalled.Store(0)
	for member := range b.seats {
		b.seats[member].clear()
	}
	if b.header.channels.Swap(false) {
		clear(b.memory[channelSeatsOffset(b.Size):][:Channels*b.Size*seatSize(channelDepth)])
	}
	if !host.KeepRangeWarm(class, b.offset) {
		_ = host.Annex.Discard(b.memory[:stagesOffset(b.Size)])
		host.ReturnRange(class, b.offset)
	}
}

// reserveStage gives memory to the first size bytes of one of this member's stages.
func (b *Board) reserveStage(stage, size int) error {
	if size <= b.uses[stage].reserved || b.offset == inSegment {
		return nil
	}
	b.header.staged.Store(true)
	size = min(annex.RoundUp(size, hostmem.PageSize), b.Room)
	err := b.reserve(len(b.memory)-len(b.stages)+b.stageIndex(b.Rank, stage), size)
	if err == nil {
		b.uses[stage].reserved = size
	}
	return err
}

func (b *Board) reserve(at, size int) error {
	if err := b.config.Host.Annex.Reserve(b.offset+int64(at), size); err != nil {
		return fmt.Errorf("cannot get %d bytes of shared memory: %w", size, err)
	}
	return nil
}
