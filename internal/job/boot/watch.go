package boot

import (
	"context"
	"errors"
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/shmcomm/shmcomm/internal/link"
)

// A rank's beacon is a unix socket that listens and never accepts. A connection
// waits in its backlog, and breaks when the socket closes, however that comes about.
func (j *Job) beaconName(rank int) string { return socketName(j.Secret, j.ID, rank) }

func (j *Job) lightBeacon() (err error) {
	j.beacon, err = link.ListenLocal(j.beaconName(j.Rank))
	return err
}

// Watch starts watching and returns. Call it once.
//
// Each rank of a host watches the next that is still there, and the last
// watches the first. So when a rank dies or calls Close, gone is called on one
// other rank of its host, which must tell the rest; it may be called again, on
// another, once that one has gone too.
//
// launcherGone is called if a launcher other than shmrun ends. Under shmrun,
// end-of-file on Control says that.
func (j *Job) Watch(gone func(rank int), launcherGone func()) {
	ctx, cancel := context.WithCancel(context.Background())
	j.stopWatching = cancel
	if j.lifeline != nil && j.Control == nil {
		j.watchers.Go(func() { awaitLauncherEnd(ctx, j.lifeline, launcherGone) })
	}
	ranks := neighbours(j.Host, j.Rank)
	self := slices.Index(ranks, j.Rank)
	j.watchers.Go(func() {
		for _, rank := range slices.Concat(ranks[self+1:], ranks[:self]) {
			j.outlive(ctx, rank)
			if ctx.Err() != nil {
				return
			}
			gone(rank)
		}
	})
}

// descriptorPause gives descriptors time to come free.
const descriptorPause = 10 * time.Millisecond

// outlive returns when rank has gone or ctx ends.
func (j *Job) outlive(ctx context.Context, rank int) {
	for ctx.Err() == nil {
		conn, err := dialLocal(j.beaconName(rank))
		if err == nil {
			defer conn.Close()
			defer interruptWhenDone(ctx, conn)()
			io.Copy(io.Discard, conn)
			return
		}
		if errors.Is(err, syscall.ECONNREFUSED) || link.TurnedAway(err) {
			return
		}
		time.Sleep(descriptorPause) // out of descriptors, which says nothing about the rank
	}
}

// interruptWhenDone makes calls on conn fail once ctx ends. After release, conn
// works again.
func interruptWhenDone(ctx context.Context, conn interface{ SetDeadline(time.Time) error }) (release func()) {
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		conn.SetDeadline(time.Now())
		close(interrupted)
	})
	return func() {
		if !stop() {
			<-interrupted
			conn.SetDeadline(time.Time{})
		}
	}
}
