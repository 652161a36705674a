package comm

import (
	"cmp"
	"context"
	"strconv"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/derive"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/job/session"
)

// A Comm is a communicator: a set of ranks, numbered from 0, whose messages no
// other communicator sees.
type Comm collective.Comm

func (c *Comm) group() *collective.Group { return (*collective.Comm)(c).Group() }
func (c *Comm) messages() *engine.Group  { return (*collective.Comm)(c).Messages() }

var (
	splitKind = collective.DeclareBrief(collective.Kind{Name: "comm.Split"})
	dupKind   = collective.DeclareBrief(collective.Kind{Name: "comm.Dup"})
)

// Main joins the job, calls run, and leaves. If run returns an error or
// panics, or the job is aborted, Main does not return: it reports the cause and
// every rank exits with a failure. The context ends when the job is aborted.
func Main(run func(ctx context.Context, world *Comm) error) {
	session.Main(func(ctx context.Context, world *collective.Comm) error { return run(ctx, (*Comm)(world)) })
}

// Init joins the job, for a program that owns its main. Call it once, and close
// the world before exiting. The context covers only the joining.
func Init(ctx context.Context) (*Comm, error) {
	world, err := session.Init(ctx)
	if err != nil {
		return nil, &OpError{Op: "comm.Init", Rank: NoRank, Peer: NoRank, Err: err}
	}
	return (*Comm)(world), nil
}

// Rank is this rank's number in c, from 0 to Size()-1.
func (c *Comm) Rank() int { return c.messages().Rank() }

// Size is the number of ranks in c.
func (c *Comm) Size() int { return c.messages().Size() }

// Split is a collective that divides c: ranks that give the same color form a
// new communicator, ordered by key and then by their rank in c. A rank that
// gives a negative color gets nil.
//
// Errors and reports name it by its color, as in "world.split(3)". One from the
// second Split of the world is "world.split2(3)", and so on.
func (c *Comm) Split(ctx context.Context, color, key int) (*Comm, error) {
	return c.split(ctx, splitKind, color, key, "split", "("+strconv.Itoa(color)+")")
}

// Dup is a collective that makes a new communicator of the same ranks, so that
// a library or a goroutine can have its messages and collectives to itself.
func (c *Comm) Dup(ctx context.Context) (*Comm, error) {
	return c.split(ctx, dupKind, 0, 0, "dup", "")
}

func (c *Comm) split(ctx context.Context, kind *collective.Kind, color, key int, stem, detail string) (*Comm, error) {
	call := collective.Call{Kind: kind, Helper: collective.HelperOf(ctx)}
	var derived *collective.Comm
	err := (*collective.Comm)(c).Run(ctx, &call, func(x *collective.Context) (err error) {
		derived, err = derive.Split(ctx, x, color, key, cmp.Or(call.Helper.String(), stem), detail)
		return err
	})
	return (*Comm)(derived), c.wrap(call.Name(), NoRank, err)
}

// Abort ends the whole job, whichever communicator c is: on every rank, calls
// fail with [ErrAborted] and the context from [Main] ends. Abort itself returns.
func (c *Comm) Abort(cause error) { c.group().Abort(cause) }

// Close makes present and future calls on c fail with [ErrClosed]. Closing a
// nil or closed communicator does nothing.
//
// Closing a derived communicator involves no other rank. Closing the world
// closes them all and leaves the job. It waits until other ranks hold every
// message whose send has completed, whether or not they have received it. It gives
// up after SHMCOMM_LINK_TIMEOUT (30 s) for the messages to go out, and as long again
// for other hosts to acknowledge them.
//
// Closing the world also returns a failure that no other call has: messages lost
// with a rank that died, a request that failed and was never waited for, or ranks
// whose last collectives differed. A send that is still pending is given up, and the
// receive that matches it fails.
func (c *Comm) Close() error {
	if c == nil {
		return nil
	}
	return c.wrap("Close", NoRank, c.group().Close())
}
