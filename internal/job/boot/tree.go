package boot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/link"
)

// The layout goes down a tree of the leaders, so that none sends more than fanOut copies:
//
//  1. Rank 0 tells each leader its branch, and sends the layout to its own children.
//  2. A leader that has the layout tells rank 0, and calls its children at their listeners.
//  3. Once all have it, rank 0 tells them to start.
//
// So no rank dials for messages while a listener serves the tree. And every leader
// keeps its line to rank 0, which hears of any failure and gives all the same cause.
const fanOut = 16

// A branch is a leader's place in the tree.
type branch struct {
	Parent   int
	Children []*ready `json:",omitempty"`
}

// sendLayout returns once all the leaders, which are in order of rank, have it. Precondition: this is rank 0.
func (j *joiner) sendLayout(placed *layout, leaders []*line) error {
	branches := make([]branch, len(leaders))
	for i := fanOut; i < len(leaders); i++ {
		parent := i/fanOut - 1
		branches[i].Parent = leaders[parent].rank
		branches[parent].Children = append(branches[parent].Children, j.world.ready[leaders[i].rank])
	}
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() { // the meeting reports a broken or a silent line better
		for i, l := range leaders {
			l.send(note{Branch: &branches[i]})
		}
		sendToAll(leaders[:min(fanOut, len(leaders))], note{Layout: placed})
	})
	// A parent comes before its children, so the first without the layout is where it has stuck.
	first := func() int { return slices.IndexFunc(leaders, func(l *line) bool { return !j.world.receipts[l.rank] }) }
	err := j.world.advance(dismissed, func() bool { return first() < 0 }, func() string {
		return fmt.Sprintf("the job's layout has not passed from rank %d to rank %d: one may be stopped, or a firewall in the way",
			branches[first()].Parent, leaders[first()].rank)
	})
	if err != nil {
		return err
	}
	return sendToAll(leaders, note{Start: &struct{}{}})
}

// fetchLayout is a leader's part in the tree.
func (j *joiner) fetchLayout() (placed *layout, err error) {
	b, err := receive(j.toWorld, func(n note) *branch { return n.Branch })
	if err == nil && b.Parent == 0 {
		placed, err = receiveLayout(j.toWorld)
	}
	if err != nil {
		return nil, err
	}
	var passing sync.WaitGroup
	passing.Go(func() {
		var own error
		if placed == nil {
			placed, own = j.acceptLayout(b.Parent)
		}
		if own == nil {
			j.toWorld.send(note{Receipt: &struct{}{}})
			own = j.passLayout(placed, b.Children)
		}
		// This may only follow from a failure that rank 0 knows of, so that has the last word.
		if own != nil && j.ctx.Err() == nil {
			j.toWorld.send(note{Failure: j.asFailure(own)})
		}
	})
	_, err = receive(j.toWorld, func(n note) *struct{} { return n.Start })
	if verdict, ok := errors.AsType[*PeerError](err); ok && verdict.Rank == j.rank && verdict.Cause != "" {
		err = errors.New(verdict.Cause) // it follows from no other rank's
	}
	if err != nil {
		j.fail(err)
	}
	passing.Wait()
	return placed, err
}

// acceptLayout waits for the parent's call. It serves a copy of the rank's listener, which must stay open.
func (j *joiner) acceptLayout(parent int) (*layout, error) {
	file, err := j.job.Listener.(*net.TCPListener).File()
	if err != nil {
		return nil, err
	}
	listener, err := net.FileListener(file)
	if file.Close(); err != nil {
		return nil, err
	}
	defer context.AfterFunc(j.ctx, func() { listener.Close() })()
	var placed *layout
	var once sync.Once
	err = context.Canceled
	server := link.Server{
		Self:     link.Identity{Job: j.job.ID, Rank: j.rank},
		SecretOf: func(caller link.Identity) (link.Secret, bool) { return j.networkSecret(), caller.Rank == parent },
		Vet:      func(conn net.Conn) error { return link.Tune(conn, j.linkTimeout) },
		Admitted: func(conn net.Conn, _ link.Identity) {
			once.Do(func() { placed, err = receiveLayout(j.newLine(conn, parent)) })
			listener.Close()
		},
	}
	server.Serve(listener)
	if gone, ok := errors.AsType[*PeerError](err); ok && *gone == (PeerError{Rank: parent}) { // if it really has, rank 0 sees that
		err = fmt.Errorf("the job's layout was cut short on its way from rank %d: that rank has ended, or a firewall is in the way", parent)
	}
	return placed, err
}

// passLayout calls the children side by side, so that one which is stopped holds up no other.
func (j *joiner) passLayout(placed *layout, children []*ready) error {
	errs := make([]error, len(children))
	var calls sync.WaitGroup
	for i, child := range children {
		address := net.JoinHostPort(cmp.Or(child.IP, j.reachRoot(placed)), strconv.Itoa(child.Port))
		calls.Go(func() {
			var l *line
			if l, errs[i] = j.callChild(child.Rank, address); errs[i] == nil {
				l.send(note{Layout: placed}) // a child reports a broken line, unless it has gone, which rank 0 sees
			}
		})
	}
	calls.Wait()
	return cmp.Or(errs...)
}

func (j *joiner) callChild(rank int, address string) (l *line, err error) {
	err = j.retry(fmt.Sprintf("pass the job's layout to rank %d at %s", rank, address), func(ctx context.Context) error {
		conn, err := j.dial(ctx, address, j.linkTimeout)
		if err != nil { // it was listening before anyone learnt where
			return finalError{fmt.Errorf("it has ended, or a firewall is in the way, or %s should name another network: %w", job.EnvIface, err)}
		}
		if conn, err = j.introduce(ctx, conn, j.networkSecret(), link.Identity{Job: j.job.ID, Rank: rank}); err == nil {
			l = j.newLine(conn, rank)
		}
		return err
	})
	return l, err
}
