package boot

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/job/pmi"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func pageEach(localRanks int) int { return 4096 * localRanks }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// await fails the test rather than hang it.
func await[T any](t testing.TB, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(time.Minute):
		t.Fatal("still waiting after a minute")
		panic("unreachable")
	}
}

// A pending is a rank that is joining, in a goroutine.
type pending struct {
	job  *Job
	err  error
	done chan struct{}
}

func start(ctx context.Context, t testing.TB, env string, in inheritance) *pending {
	p := must(readPlan(variables(env), in))
	p.latecomerWait = 0 // most tests of a failure leave some rank unstarted
	return startPlan(ctx, t, p)
}

func startPlan(ctx context.Context, t testing.TB, p *plan) *pending {
	r := &pending{done: make(chan struct{})}
	go func() {
		defer close(r.done)
		r.job, r.err = join(ctx, p, pageEach)
	}()
	t.Cleanup(func() {
		<-r.done
		if r.job != nil {
			r.job.discard()
		}
	})
	return r
}

func (r *pending) failure(t *testing.T) error {
	t.Helper()
	await(t, r.done)
	if r.err == nil {
		t.Fatalf("rank %d joined", r.job.Rank)
	}
	return r.err
}

func joined(t testing.TB, ranks ...*pending) (jobs []*Job) {
	t.Helper()
	for _, r := range ranks {
		await(t, r.done)
		if r.err != nil {
			t.Fatal(r.err)
		}
		jobs = append(jobs, r.job)
	}
	return jobs
}

// A handJob is a job started from variables.
type handJob struct {
	t       testing.TB
	address string
	env     string
}

func newHandJob(t testing.TB, size int) *handJob {
	address := jobtest.ReservePort(t)
	return &handJob{t, address, fmt.Sprintf("SHMCOMM_SIZE=%d SHMCOMM_ADDR=%s SHMCOMM_SECRET=%s", size, address, rand.Text())}
}

func newOneHostJob(t testing.TB, size int) *handJob {
	return &handJob{t: t, env: fmt.Sprintf("SHMCOMM_SIZE=%d SHMCOMM_LOCAL_SIZE=%[1]d SHMCOMM_SECRET=%s", size, rand.Text())}
}

func (h *handJob) rankEnv(rank int, more string) string {
	return fmt.Sprintf("%s SHMCOMM_RANK=%d %s", h.env, rank, more)
}

func (h *handJob) start(rank int, more string) *pending {
	return start(h.t.Context(), h.t, h.rankEnv(rank, more), inheritance{})
}

// startOn starts a rank for each label, the last one first.
func (h *handJob) startOn(labels ...string) []*pending {
	ranks := make([]*pending, len(labels))
	for rank := len(labels) - 1; rank >= 0; rank-- {
		ranks[rank] = h.start(rank, "SHMCOMM_HOST="+labels[rank])
	}
	return ranks
}

// dial connects to the rendezvous as soon as it is open.
func (h *handJob) dial() net.Conn {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		conn, err := net.Dial("tcp", h.address)
		if err == nil {
			h.t.Cleanup(func() { conn.Close() })
			return conn
		}
		if time.Now().After(deadline) {
			h.t.Fatal(err)
		}
	}
}

// A pmiLauncher serves PMI on a socket for each rank.
type pmiLauncher struct {
	ranks []*os.File
	ends  []net.Conn

	mu     sync.Mutex
	server *pmi.Server
}

func newPMILauncher(t testing.TB, size int) *pmiLauncher {
	l := &pmiLauncher{}
	l.server = pmi.NewServer("test", make([]int, size), func(rank int, line string) { l.ends[rank].Write([]byte(line)) })
	for range size {
		pair := must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
		ours, theirs := os.NewFile(uintptr(pair[0]), "server"), os.NewFile(uintptr(pair[1]), "rank")
		l.ranks, l.ends = append(l.ranks, theirs), append(l.ends, must(net.FileConn(ours)))
		ours.Close()
		t.Cleanup(func() { theirs.Close() })
	}
	t.Cleanup(l.die)
	for rank, conn := range l.ends {
		go func() {
			for lines := pmi.NewScanner(conn); lines.Scan(); {
				l.mu.Lock()
				must(0, l.server.Handle(rank, lines.Text()))
				l.mu.Unlock()
			}
		}()
	}
	return l
}

func (l *pmiLauncher) start(t testing.TB, rank int, more string) *pending {
	env := fmt.Sprintf("PMI_RANK=%d PMI_SIZE=%d SHMCOMM_IFACE=127.0.0.0/8 %s", rank, len(l.ranks), more)
	return start(t.Context(), t, env, inheritance{pmi: l.ranks[rank]})
}

func (l *pmiLauncher) phase(rank int) pmi.Phase {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.server.Phase(rank)
}

func (l *pmiLauncher) die() {
	for _, conn := range l.ends {
		conn.Close()
	}
}
