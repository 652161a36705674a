package collective

import (
	"cmp"
	"context"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// Operands are the arguments of a non-blocking collective.
type Operands struct {
	Dst, Src []byte
	Op       reduce.Op
	Root     int
}

// An Algorithm is the body of a non-blocking collective. It runs on any goroutine, and waits only through x.
type Algorithm func(ctx context.Context, x *Context, a *Operands) error

// Later is Run for a call that returns at once. Whole is the length of its longest buffer on any rank, in bytes.
// A call with a mistake takes its turn only to fail, so that no rank waits for it.
func (c *Comm) Later(call *Call, mistake error, algorithm Algorithm, a *Operands, whole int) engine.Handle {
	g := c.group
	mistake = cmp.Or(call.check(g), mistake)
	guard, dst, src := g.Guard(a.Dst, a.Src)
	g.engine.Lock()
	defer g.engine.Unlock()
	_ = g.ReachLocked(engine.NoRank) // reads any news, whose error the collective then meets
	p := g.newPendingLocked(c, call)
	p.algorithm, p.operands, p.mistake, p.cutShort = algorithm, *a, mistake, mistake
	p.operands.Dst, p.operands.Src = dst, src
	p.small = mistake == nil && whole <= c.channelUpTo
	h := c.queue.addLocked(p, guard)
	if p.context != nil {
		g.engine.StepLocked(&p.context.runner.op)
	}
	g.engine.HandOverLocked()
	return h
}
