package boot

import (
	"context"
	"errors"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/shmcomm/shmcomm/internal/job/pmi"
	"github.com/shmcomm/shmcomm/internal/link"
)

const (
	// invitationKey holds "random+sources,address,address": a secret, where rank 0
	// has the user's from, and where it listens.
	invitationKey = "shmcomm-rendezvous"
	// maxCandidates keeps the invitation within what launchers take.
	maxCandidates = 10
	// lateRanks is all that PMI lets a rank know of who is missing.
	lateRanks = "ranks that have not called comm.Main or comm.Init"
)

// askLauncher passes the secret and the rendezvous's addresses from rank 0 to
// the rest, through the launcher.
func (j *joiner) askLauncher() ([]string, error) {
	ctx, cancel := context.WithDeadline(j.ctx, j.deadline)
	defer cancel()
	defer interruptWhenDone(ctx, j.job.lifeline)()
	// shmrun names the missing ranks itself. Elsewhere two ranks speak for all,
	// since one of them may be the one that is missing.
	if !j.underShmrun && j.rank < 2 {
		defer j.sayIfSlow(func() string { return lateRanks })()
	}
	invitation, err := j.exchangeInvitation()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, j.timedOut("the launcher still waits for " + lateRanks)
	}
	if err != nil || j.rank == 0 {
		return nil, err
	}
	words := strings.Split(invitation, ",")
	random, sources, _ := strings.Cut(words[0], and)
	if err := checkSources(0, sources, j.rank, j.given.sources()); err != nil {
		return nil, err
	}
	j.takeSecret(random)
	if len(words) == 1 && !j.oneHost {
		return nil, errors.New("the launcher told rank 0 that the job has one host, and this rank that it has more")
	}
	return words[1:], nil
}

func (j *joiner) exchangeInvitation() (string, error) {
	client, err := pmi.NewClient(j.job.lifeline)
	if err != nil {
		return "", err
	}
	j.job.pmi = client
	if j.rank != 0 {
		if err := client.Barrier(); err != nil {
			return "", err
		}
		return client.Get(invitationKey)
	}
	invitation, err := j.invite()
	if err != nil {
		return "", err
	}
	if err := client.Put(invitationKey, invitation); err != nil {
		return "", err
	}
	return invitation, client.Barrier()
}

// takeSecret adds the user's secret to the invitation's, which most launchers
// pass over the network in clear. A job of one host is not on the network.
func (j *joiner) takeSecret(random string) {
	j.secret = random
	if !j.oneHost {
		j.secret += j.given.variable + j.given.file
	}
}

// invite picks the secret, and opens the rendezvous if the job needs one.
func (j *joiner) invite() (string, error) {
	j.takeSecret(j.job.Secret)
	invitation := j.job.Secret + and + j.given.sources()
	if j.oneHost {
		return invitation, nil
	}
	ips, err := j.localAddresses()
	if err != nil {
		return "", err
	}
	bound := ""
	if j.iface != "" {
		bound, ips = ips[0], ips[:1]
	}
	if err := j.openRendezvous(link.ListenWithin(bound, j.network.Ports)); err != nil {
		return "", err
	}
	port := strconv.Itoa(portOf(j.world.listeners[0].Addr()))
	for _, ip := range ips[:min(len(ips), maxCandidates)] {
		invitation += "," + net.JoinHostPort(ip, port)
	}
	return invitation, nil
}
