package boot

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"

	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/shm"
)

// socketName makes a name in the abstract namespace, which needs no folder and
// leaves no file. Any user can list such names, hence the hash.
func socketName(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %#v", os.Geteuid(), parts))
	return fmt.Sprintf("@shmcomm-%x", sum[:16])
}

// enterHost finds or becomes the leader of this rank's host, and lights the
// rank's beacon.
func (j *joiner) enterHost() (leader int, err error) {
	name := socketName(j.secret, j.hostLabel, j.job.ID)
	if j.oneHost { // there was no rendezvous at which to agree on an ID
		name = socketName(j.secret, j.hostLabel, j.address)
	}
	w, err := j.findLeader(name)
	if err != nil {
		return 0, err
	}
	if j.host != nil {
		return j.rank, j.job.lightBeacon()
	}
	j.toHost.rank, j.job.ID, j.job.Secret = w.Chair, w.ID, w.Secret
	if err := j.job.lightBeacon(); err != nil {
		return 0, err
	}
	j.toHost.send(note{Ready: &ready{CPUs: sys.AllowedCPUs()}}) // takeSegment reports a broken line better
	return w.Chair, nil
}

// findLeader returns the leader's welcome, or nil once this rank leads.
func (j *joiner) findLeader(name string) (*welcome, error) {
	for {
		err := j.retry("meet the ranks of this host", func(ctx context.Context) error { return j.leadOrFollow(ctx, name) })
		if err != nil || j.host != nil {
			return nil, err
		}
		w, err := j.greet(j.toHost)
		if !errors.Is(err, errLeaderGone) || j.ctx.Err() != nil {
			return w, err
		}
		// Only the welcome says who leads. If this rank failed now it could blame
		// nobody, and would pass for the cause. So it does as one that came a
		// moment later would, and hears of the cause as that one does.
		j.toHost.conn.Close()
	}
}

// leadOrFollow sets j.host if the name is free, and otherwise j.toHost.
func (j *joiner) leadOrFollow(ctx context.Context, name string) error {
	l, err := link.ListenLocal(name)
	if err == nil {
		w := &welcome{Chair: j.rank, ID: j.job.ID, Secret: j.job.Secret}
		j.host = j.chair(l, agenda{
			vet:     link.CheckSameUser,
			welcome: func(net.Conn) *welcome { return w },
			stays:   func(int, *ready) bool { return true },
		})
		return nil
	}
	if !errors.Is(err, syscall.EADDRINUSE) {
		return finalError{err}
	}
	conn, err := dialLocal(name)
	if err != nil {
		return err
	}
	if err := j.introduce(ctx, conn); err != nil {
		return err
	}
	j.toHost = j.newLine(conn, unknownRank)
	return nil
}

func dialLocal(name string) (net.Conn, error) {
	conn, err := net.Dial("unix", name)
	if err != nil {
		return nil, err
	}
	if err := link.CheckSameUser(conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// neighbours lists the ranks that share rank's segment, itself included.
func neighbours(host []int, rank int) (ranks []int) {
	for r, h := range host {
		if h == host[rank] {
			ranks = append(ranks, r)
		}
	}
	return ranks
}

// giveSegment waits until every beacon of the host is lit, and then hands out
// the layout and the shared files. Precondition: this rank leads its host.
func (j *joiner) giveSegment(placed *layout) (err error) {
	ranks := neighbours(placed.Host, j.rank)
	if err := j.host.await(&ready{CPUs: sys.AllowedCPUs()}, ranks); err != nil {
		return err
	}
	if j.job.Segment, err = shm.Create(j.segmentSize(len(ranks))); err != nil {
		return err
	}
	if j.job.Annex, err = sys.NewAnnex(); err != nil {
		return err
	}
	var cpus [][]int
	for _, rank := range ranks {
		cpus = append(cpus, j.host.ready[rank].CPUs)
	}
	placed.Crowded, placed.Caches = j.crowded(j.host.ready), sys.Caches(cpus)
	for _, l := range j.host.guests {
		if err := l.send(note{Layout: placed}); err != nil {
			return err
		}
		err := sendFiles(l.conn, j.job.Segment.File(), j.job.Annex)
		if hungUp(err) {
			return l.blame(err)
		}
		if err != nil {
			return fmt.Errorf("cannot pass the segment to rank %d: %w", l.rank, err)
		}
	}
	return nil
}

// crowded counts the CPUs of all the host's ranks, since each may be bound to its own.
func (j *joiner) crowded(ranks map[int]*ready) bool {
	if j.cpus > 0 {
		return j.job.Crowded
	}
	union := map[int]bool{}
	for _, r := range ranks {
		for _, cpu := range r.CPUs {
			union[cpu] = true
		}
	}
	return len(ranks) > sys.WithinCPUQuota(len(union))
}

// takeSegment receives what giveSegment hands out. Precondition: another rank leads.
func (j *joiner) takeSegment() (*layout, error) {
	placed, err := j.receiveLayout(j.toHost)
	if err != nil {
		return nil, err
	}
	files, err := receiveFiles(j.toHost.conn, 2)
	if hungUp(err) {
		return nil, j.toHost.blame(err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot receive the segment from rank %d: %w", j.toHost.rank, err)
	}
	j.job.Annex = files[1]
	if j.job.Segment, err = shm.Open(files[0]); err != nil {
		return nil, err
	}
	ranks := len(neighbours(placed.Host, j.rank))
	if got, want := len(j.job.Segment.Bytes()), j.segmentSize(ranks); got != want || len(placed.Caches) != ranks {
		return nil, fmt.Errorf("rank %d made a segment of %d bytes, and this rank expects %d: build and configure every rank alike", j.toHost.rank, got, want)
	}
	return placed, nil
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)
}
