package array

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/reduce"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A Trade is one use of a Pattern. Without an operator, each ghost gets its owner's values. With
// one, each owner's are combined with those of its ghosts, by rank and then in the lists' order.
type Trade struct {
	Owned, Ghosts []byte
	Values, Size  int       // of each cell: its elements, and its bytes
	Op            reduce.Op // may be zero
}

// Run makes a trade within a collective on the pattern's group.
func (p *Pattern) Run(ctx context.Context, x *collective.Context, trade *Trade) error {
	t := &p.blocking
	plan, dst, src := t.prepare(trade)
	x.Bytes = plan.Sent
	err := t.mover.Run(ctx, p.group, plan, dst, src)
	if err == nil && trade.Op.Code != reduce.None {
		t.combine()
	}
	return err
}

// Start is Run without the waiting. Any number may be pending. Name is the user's call.
func (p *Pattern) Start(x *collective.Context, name string, trade *Trade) (engine.Handle, error) {
	t := p.take()
	plan, dst, src := t.prepare(trade)
	x.Bytes = plan.Sent
	return t.mover.Start(p.group, name, plan, dst, src, t.finish)
}

// take returns a trader that comes back once it has succeeded. After a failure the group is broken.
func (p *Pattern) take() *trader {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		t := p.idle[last]
		p.idle = p.idle[:last]
		return t
	}
	t := &trader{pattern: p}
	t.finish = func() {
		if t.op.Code != reduce.None {
			t.combine()
		}
		t.update.dst, t.update.src, t.stage.src = nil, nil, nil
		p.mu.Lock()
		defer p.mu.Unlock()
		p.idle = append(p.idle, t)
	}
	return t
}

// A trader makes one trade at a time. It allocates only for larger cells than any before.
//
// A reduction stages the ghosts' values and combines them once all have come, so that their
// order is fixed, and so that the program's operator runs in one of the program's own calls.
type trader struct {
	pattern       *Pattern
	mover         Mover
	update, stage listPlan
	finish        func()

	staged, scratch []byte
	// Of the reduction in progress.
	owned []byte
	op    reduce.Op
}

// prepare returns the move that a trade needs.
func (t *trader) prepare(trade *Trade) (plan *Plan, dst, src []byte) {
	p := t.pattern
	if trade.Op.Code == reduce.None {
		if !t.update.suits(trade) {
			t.cut(&t.update, trade, &p.ghosts, &p.owned)
		}
		return &t.update.Plan, trade.Ghosts, trade.Owned
	}
	if !t.stage.suits(trade) {
		t.cut(&t.stage, trade, &p.staged, &p.ghosts)
		grow(&t.staged, p.shared*trade.Size)
		grow(&t.scratch, min(p.shared, batchCells)*trade.Size)
	}
	t.owned, t.op = trade.Owned, trade.Op
	return &t.stage.Plan, t.staged, trade.Ghosts
}

// grow makes a buffer at least that long, and aligned for any element.
func grow(buffer *[]byte, size int) {
	if len(*buffer) < size {
		*buffer = sys.Aligned(size)
	}
}

// combine ends a reduction whose values have all been staged.
func (t *trader) combine() {
	staged, size := t.staged, t.stage.size
	for i := 0; i < len(t.pattern.batches) && size > 0; i++ {
		batch := &t.pattern.batches[i]
		values := t.scratch[:batch.len*size]
		batch.pack(values, t.owned, size)
		t.op.Apply(values, values, staged[:len(values)])
		batch.unpack(t.owned, values, size)
		staged = staged[len(values):]
	}
	t.owned, t.op = nil, reduce.Op{}
}

// A listPlan moves runs of cells of one size.
type listPlan struct {
	Plan
	values, size int
	messages     []*message // all that it has ever needed
}

func (l *listPlan) suits(trade *Trade) bool {
	return l.values == trade.Values && l.size == trade.Size && l.rounds != nil
}

const (
	// listPart is the longest message to a neighbor. It is packed in a core's own cache, while the one before is read.
	listPart = 64 << 10
	// longestInPlace is the most that is gathered straight into a lane. A plain store must take its line back from
	// the reader's cache, which a copier need not, so for a longer message one more copy is the quicker way.
	longestInPlace = 1 << 10
)

// cut makes l the plan for a trade's cells, in the memory that it has.
func (t *trader) cut(l *listPlan, trade *Trade, dst, src *side) {
	if l.rounds == nil {
		l.rounds = make([]round, 1)
		if dst.own.len > 0 {
			l.local = func() { t.copyOwn(l, dst.own, src.own) }
		}
	}
	l.values, l.size, l.room, l.Sent = trade.Values, trade.Size, 0, 0
	grow(&t.scratch, min(dst.own.len, batchCells)*l.size)
	sends := l.add(t.pattern.group, 0, src.peers)
	all := l.add(t.pattern.group, sends, dst.peers)
	l.rounds[0] = round{l.messages[:sends], l.messages[sends:all]}
	for _, r := range src.peers {
		l.Sent += r.len * l.size
	}
}

// add cuts runs into the messages from the n-th on, and returns how many there then are.
func (l *listPlan) add(g *collective.Group, n int, runs []run) int {
	for _, r := range runs {
		cells := max(g.PartLimit(r.peer, listPart)/max(l.size, 1), 1)
		for i := 0; i < r.len; i, n = i+cells, n+1 {
			if n == len(l.messages) {
				l.messages = append(l.messages, l.newMessage())
			}
			m := l.messages[n]
			m.list = r.part(i, cells)
			m.peer, m.values, m.size, m.at = r.peer, l.values, m.list.len*l.size, m.list.first*l.size
			if r.first == scattered {
				m.at, m.packFirst, l.room = scattered, m.size > longestInPlace, l.room+m.size
			}
		}
	}
	return n
}

func (l *listPlan) newMessage() *message {
	m := new(message)
	m.packer.Pack = func(packed []byte) { m.list.cells.Gather(packed, l.src, l.size) }
	m.packer.Unpack = func(packed []byte) { m.list.cells.Scatter(l.dst, packed, l.size) }
	return m
}

func (t *trader) copyOwn(l *listPlan, dst, src run) {
	for i := 0; i < src.len; i += batchCells {
		from, to := src.part(i, batchCells), dst.part(i, batchCells)
		from.pack(t.scratch, l.src, l.size)
		to.unpack(l.dst, t.scratch, l.size)
	}
}
