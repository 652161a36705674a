package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/job/session"
	"github.com/shmcomm/shmcomm/internal/progress"
)

const violation = "VIOLATION"

// expect ends the rank with every goroutine's stack unless a promise holds.
func expect(holds bool, format string, args ...any) {
	if !holds {
		debug.SetTraceback("all")
		go panic(violation + ": " + fmt.Sprintf(format, args...)) // beyond the reach of Main's recover
		select {}
	}
}

// watchForHang acts just before jobtest would give up, so that the stacks are printed.
func watchForHang() {
	time.AfterFunc(50*time.Second, func() { expect(false, "the rank hangs") })
}

// A rank is one process's part in a round.
type rank struct {
	plan
	world *comm.Comm
	pools []*pool

	announcing sync.Once
	timeIsUp   atomic.Bool
}

func chaosRank() {
	seed, err := strconv.ParseUint(os.Args[1], 10, 64)
	expect(err == nil, "%v", err)
	if os.Args[2] == "true" {
		session.Timing = progress.UntimedWaits
	}
	watchForHang()
	r := &rank{plan: newPlan(seed)}
	if !r.ByHand {
		comm.Main(func(_ context.Context, world *comm.Comm) error { return r.play(world) })
		return
	}
	world, err := comm.Init(context.Background())
	expect(err == nil, "%v", err)
	fmt.Printf("rank %d ends with: %v\n", world.Rank(), r.play(world))
}

// play runs all the traffic, and returns what a kill made of it.
func (r *rank) play(world *comm.Comm) error {
	if r.world = world; r.Early {
		r.ready()
	}
	defer r.ready()
	var errs [5]error
	var stream, parent *comm.Comm
	if stream, errs[0] = world.Dup(context.Background()); errs[0] == nil {
		parent, errs[0] = world.Dup(context.Background())
	}
	if errs[0] == nil {
		var workers sync.WaitGroup
		start := func(id int, c *comm.Comm, work func(*worker) error) {
			w := r.newWorker(id, c)
			workers.Go(func() {
				errs[id] = work(w)
				if errs[id] != nil && r.Victim != nobody {
					c.Close() // or ranks that wait for this one would go on waiting
				}
			})
		}
		start(1, stream, (*worker).sendStream)
		start(2, stream, (*worker).receiveStream)
		start(3, parent, (*worker).collectives)
		workers.Wait()
	}
	errs[4] = world.Close()
	for _, p := range r.pools {
		p.checkAll()
	}

	var first error
	for _, err := range errs {
		if err == nil {
			continue
		}
		if stalled(err) { // a stop did this, and shmrun would rightly not blame it on the kill
			fmt.Printf("rank %d gave up on a message: %v\n", world.Rank(), err)
			continue
		}
		killed := r.Victim != nobody && isAny(err, comm.ErrPeerGone, comm.ErrAborted, comm.ErrClosed)
		expect(killed, "rank %d: nothing explains: %v", world.Rank(), err)
		if first == nil || errors.Is(first, comm.ErrClosed) {
			first = err
		}
	}
	return first
}

// ready lets the faults begin, and starts the round's clock.
func (r *rank) ready() {
	r.announcing.Do(func() {
		fmt.Printf("rank %d is ready as process %d\n", r.world.Rank(), os.Getpid())
		time.AfterFunc(trafficTime, func() { r.timeIsUp.Store(true) })
	})
}

// over reports whether the traffic should end.
func (r *rank) over() bool { return r.Victim == nobody && r.timeIsUp.Load() }

func isAny(err error, kinds ...error) bool {
	for _, kind := range kinds {
		if errors.Is(err, kind) {
			return true
		}
	}
	return false
}

// A worker is one goroutine's traffic.
type worker struct {
	*rank
	*pool
	c      *comm.Comm
	random *rand.Rand
}

func (r *rank) newWorker(id int, c *comm.Comm) *worker {
	random := rand.New(rand.NewPCG(r.Seed, uint64(r.world.Rank()<<8+id)))
	p := newPool(r.world, r.Words, random)
	r.pools = append(r.pools, p)
	return &worker{r, p, c, random}
}

// impatiently runs call with a context that, one time in odds, ends within a few milliseconds.
func (w *worker) impatiently(odds int, call func(context.Context) error) error {
	if w.random.IntN(odds) > 0 {
		return call(context.Background())
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(w.random.IntN(1<<(10+w.random.IntN(13)))))
	defer cancel()
	return call(ctx)
}

// settle waits for a request, and cancels it if ctx ends first.
func settle(ctx context.Context, request comm.Request) (comm.Status, error) {
	status, err := request.Wait(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		request.Cancel()
		if again, againErr := request.Wait(context.Background()); !errors.Is(againErr, comm.ErrInvalid) {
			return again, againErr
		}
	}
	return status, err
}
