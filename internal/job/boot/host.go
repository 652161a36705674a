package boot

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// socketName makes a name in the abstract namespace, which needs no folder and
// leaves no file. Any user can list such names, hence the hash.
func socketName(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %#v", os.Geteuid(), parts))
	return fmt.Sprintf("@shmcomm-%x", sum[:16])
}

// hostName is the socket at which the ranks of this host first look for each other.
func (j *joiner) hostName() string {
	if j.oneHost {
		return socketName(j.secret, j.hostLabel, j.address)
	}
	// A rank of another version then calls rank 0 itself, which can tell everyone of it.
	return socketName(j.secret, j.hostLabel, j.address, link.Version)
}

// hostSecret asks for no encryption, since a unix socket never leaves its host.
func (j *joiner) hostSecret() link.Secret { return link.Secret{Text: j.secret} }

// enterHost finds or becomes the leader of this rank's host, and reports to it.
//
// A rank that takes the host's name leaves its callers unanswered until it has
// the job's ID, and if it fails one of them takes over. Ranks that were given
// different addresses for rank 0 look under different names, so it must then
// take a second name, made from the ID, or else follow whoever has.
func (j *joiner) enterHost(candidates []string) error {
	goal := "meet the ranks of this host"
	if !j.oneHost {
		goal = "reach " + cmp.Or(j.address, "rank 0") + " through the rank that leads this host"
	}
	var ip string
	w, err := j.findLeader(j.hostName(), goal)
	if err == nil && w == nil && !j.oneHost {
		if ip, err = j.enterRendezvous(candidates); err == nil {
			w, err = j.findLeader(socketName(j.secret, j.hostLabel, j.job.ID), "meet the ranks of this host")
		}
	}
	switch {
	case err != nil:
		return err
	case w == nil:
		return j.lead(ip)
	}
	closeAll(j.hostNames)
	return j.follow(w)
}

// follow reports to the leader that has welcomed this rank.
func (j *joiner) follow(w *welcome) error {
	j.toHost.rank, j.job.ID, j.job.Secret = w.Chair, w.ID, w.Secret
	own, err := j.getReady(w.Chair, w.BoundIP)
	if err == nil {
		j.toHost.send(note{Ready: own}) // takeSegment reports a broken line better
	}
	return err
}

// lead opens the host's meeting. Its ranks are to listen at ip.
func (j *joiner) lead(ip string) error {
	w := &welcome{Chair: j.rank, ID: j.job.ID, Secret: j.job.Secret, BoundIP: ip}
	a := agenda{secret: j.hostSecret(), vet: link.CheckSameUser, welcome: func(net.Conn) *welcome { return w }}
	if !j.oneHost {
		a.passOn = j.tellRendezvous
	}
	j.host = j.chair(a, j.hostNames...)
	own, err := j.getReady(j.rank, ip)
	if err != nil {
		return err
	}
	return j.host.record(own)
}

// getReady lights the rank's beacon and, unless the job has one host, listens at ip.
func (j *joiner) getReady(leader int, ip string) (*ready, error) {
	own := &ready{Rank: j.rank, Leader: leader, Patience: time.Until(j.deadline), CPUs: sys.AllowedCPUs()}
	err := j.job.lightBeacon()
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, twoClaim(j.rank)
	}
	if err == nil && !j.oneHost {
		own.IP, own.Port, err = j.listen(ip)
	}
	return own, err
}

// findLeader returns the welcome of the rank that holds name, or nil once this rank does.
func (j *joiner) findLeader(name, goal string) (*welcome, error) {
	for {
		j.toHost = nil
		err := j.retry(goal, func(ctx context.Context) error { return j.leadOrFollow(ctx, name) })
		if err != nil || j.toHost == nil {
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

// leadOrFollow takes the name if it is free, and otherwise sets j.toHost.
func (j *joiner) leadOrFollow(ctx context.Context, name string) error {
	l, err := link.ListenLocal(name)
	if err == nil {
		j.hostNames = append(j.hostNames, l)
		return nil
	}
	if !errors.Is(err, syscall.EADDRINUSE) {
		return finalError{err}
	}
	conn, err := dialLocal(name)
	if err != nil {
		return err
	}
	if conn, err = j.introduce(ctx, conn, j.hostSecret(), anyChair); err != nil {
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
