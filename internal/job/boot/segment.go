package boot

import (
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"

	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/shm"
)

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
	if err := j.job.adopt(placed); err != nil {
		return err
	}
	ranks := neighbours(j.job.Host, j.rank)
	if err := j.host.await(ranks, dismissed); err != nil {
		return err
	}
	if j.job.Segment, err = shm.Create(j.segmentSize(len(ranks))); err != nil {
		return err
	}
	if j.job.Annex, err = sys.NewAnnex(); err != nil {
		return err
	}
	var cpus [][]int
	var followers []*line
	for _, rank := range ranks {
		cpus = append(cpus, j.host.ready[rank].CPUs)
		if rank != j.rank {
			followers = append(followers, j.host.guests[rank])
		}
	}
	placed.RanksPerCPU, placed.Caches = j.ranksPerCPU(cpus), sys.Caches(cpus)
	j.job.RanksPerCPU, j.job.Caches = placed.RanksPerCPU, placed.Caches
	if err := sendToAll(followers, note{Layout: placed}); err != nil {
		return err
	}
	for _, l := range followers {
		err := sys.SendFiles(l.conn.(*net.UnixConn), 0, j.job.Segment.File(), j.job.Annex)
		if hungUp(err) {
			return l.blame(err)
		}
		if err != nil {
			return fmt.Errorf("cannot pass the segment to rank %d: %w", l.rank, err)
		}
	}
	return nil
}

// ranksPerCPU counts the CPUs of all the host's ranks, since each may be bound to its own.
func (j *joiner) ranksPerCPU(ranks [][]int) int {
	if j.cpus > 0 {
		return j.job.RanksPerCPU
	}
	union := map[int]bool{}
	for _, cpus := range ranks {
		for _, cpu := range cpus {
			union[cpu] = true
		}
	}
	return perCPU(len(ranks), sys.WithinCPUQuota(len(union)))
}

func perCPU(ranks, cpus int) int { return (ranks-1)/max(cpus, 1) + 1 }

// takeSegment receives what giveSegment hands out. Precondition: another rank leads.
func (j *joiner) takeSegment() error {
	placed, err := receiveLayout(j.toHost)
	if err != nil {
		return err
	}
	first, files, err := sys.ReceiveFiles(j.toHost.conn.(*net.UnixConn), 2)
	if err == nil && files == nil {
		_, err := receiveRest(j.toHost, []byte{first}, func(note) *struct{} { return nil }) // only a failure may come now
		return err
	}
	if hungUp(err) {
		return j.toHost.blame(err)
	}
	if err != nil {
		return fmt.Errorf("cannot receive the segment from rank %d: %w", j.toHost.rank, err)
	}
	j.job.Annex = files[1]
	if j.job.Segment, err = shm.Open(files[0]); err != nil {
		return err
	}
	if err := j.job.adopt(placed); err != nil {
		return err
	}
	j.job.RanksPerCPU, j.job.Caches = placed.RanksPerCPU, placed.Caches
	ranks := len(neighbours(j.job.Host, j.rank))
	if got, want := len(j.job.Segment.Bytes()), j.segmentSize(ranks); got != want || len(placed.Caches) != ranks {
		return fmt.Errorf("rank %d made a segment of %d bytes, and this rank expects %d: build and configure every rank alike", j.toHost.rank, got, want)
	}
	return nil
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)
}
