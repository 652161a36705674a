package boot

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/link"
)

// A plan is what a rank knows before it has met another.
type plan struct {
	rank, size int
	oneHost    bool // the launcher says so, and no TCP is needed

	// Ranks find each other through the launcher's PMI socket, or else by these.
	pmi             *os.File
	underShmrun     bool
	secret, address string

	given userSecret

	network                  job.Network
	hostLabel, iface         string
	cpus, machineRanks       int // zero unless shmrun says
	linkTimeout, joinTimeout time.Duration
	slow                     slowNotice
	latecomerWait            time.Duration
	dial                     func(ctx context.Context, address string, timeout time.Duration) (net.Conn, error)
	// rankVariable is a NAME=value that the launcher gave this rank and lacks
	// itself, by which it is found among the ancestors.
	rankVariable string
}

// An environment looks up a variable.
type environment func(name string) string

func (e environment) text(name string) string { return trim(e(name)) }

func (e environment) number(name string) (int, error) {
	n, err := strconv.Atoi(e.text(name))
	if err != nil {
		return 0, fmt.Errorf("%s=%q: want a whole number", name, e(name))
	}
	return n, nil
}

// equals reports whether a variable holds the number n.
func (e environment) equals(name string, n int) bool {
	got, err := e.number(name)
	return err == nil && got == n
}

func (e environment) duration(name string, fallback time.Duration) (time.Duration, error) {
	if e.text(name) == "" {
		return fallback, nil
	}
	d, err := job.ParseTimeout(e(name))
	if err != nil {
		return 0, fmt.Errorf("%s=%q: %w", name, e(name), err)
	}
	return d, nil
}

func readPlan(env environment, in inheritance) (*plan, error) {
	p := &plan{size: 1, hostLabel: env.text(job.EnvHost), iface: env.text(job.EnvIface), slow: defaultSlowNotice, latecomerWait: latecomerWait, dial: link.Dial}
	var linkErr, joinErr, networkErr error
	p.network, networkErr = job.ReadNetwork(env)
	p.linkTimeout, linkErr = env.duration(job.EnvLinkTimeout, job.DefaultLinkTimeout)
	p.joinTimeout, joinErr = env.duration(job.EnvJoinTimeout, job.DefaultJoinTimeout)
	if err := cmp.Or(linkErr, joinErr, networkErr, p.readLauncher(env, in)); err != nil {
		return nil, err
	}
	if p.size == 1 || in.spawned != nil {
		return p, nil
	}
	var err error
	if p.given, err = readUserSecret(env); err != nil {
		return nil, err
	}
	// One host's ranks find each other by the secret, and need it only to tell jobs
	// apart. Leaving the file out lets them meet, and say who lacks it.
	if !p.oneHost || p.secret == "" {
		p.secret += p.given.file
	}
	if p.oneHost {
		return p, checkHostRanks(p.size)
	}
	return p, nil
}

func checkHostRanks(n int) error {
	if n > job.MaxRanksPerHost {
		return fmt.Errorf("%d ranks on one host: the limit is %d", n, job.MaxRanksPerHost)
	}
	return nil
}

func (p *plan) readRank(env environment, rankVar, sizeVar string) error {
	rank, rankErr := env.number(rankVar)
	size, sizeErr := env.number(sizeVar)
	switch {
	case rankErr != nil || sizeErr != nil:
		return cmp.Or(rankErr, sizeErr)
	case size < 1 || size > job.MaxRanks:
		return fmt.Errorf("%s=%d: a job has from 1 to %d ranks", sizeVar, size, job.MaxRanks)
	case rank < 0 || rank >= size:
		return fmt.Errorf("%s=%d: with %s=%d, ranks run from 0 to %d", rankVar, rank, sizeVar, size, size-1)
	}
	p.rank, p.size = rank, size
	return nil
}

// readRendezvous reads where to meet when no launcher passes that on. advice
// follows the complaint that a variable is missing.
func (p *plan) readRendezvous(env environment, advice string) error {
	p.address, p.secret = env.text(job.EnvAddr), env.text(job.EnvSecret)
	if p.size == 1 {
		return nil
	}
	if p.secret == "" && env.text(job.EnvSecretFile) == "" || p.address == "" && !p.oneHost {
		return fmt.Errorf("rank %d of %d cannot find the others: give every rank the same %s (rank 0's host:port) and %s (a long random string) or %s%s",
			p.rank, p.size, job.EnvAddr, job.EnvSecret, job.EnvSecretFile, advice)
	}
	if p.oneHost {
		return nil
	}
	host, port, _ := net.SplitHostPort(p.address)
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || host == "" {
		return fmt.Errorf("%s=%q: want rank 0's host and a port, such as node1:7077 or [2001:db8::1]:7077", job.EnvAddr, p.address)
	}
	return nil
}
