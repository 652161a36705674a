package boot

import (
	"context"
	"errors"
	"net"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/job/pmi"
	"github.com/shmcomm/shmcomm/internal/link"
)

// standIn is a joiner whose steps the test takes by hand.
func standIn(t *testing.T, env string) *joiner {
	j := newJoiner(must(readPlan(variables(env), inheritance{})), Alone(), pageEach)
	j.job.Rank, j.job.Size = j.rank, j.size
	j.ctx, j.fail = context.WithCancelCause(t.Context())
	return j
}

// chairOnce admits one guest on l, and returns its line once it has said hello.
func chairOnce(t *testing.T, j *joiner, l net.Listener) *line {
	guests := make(chan net.Conn, 1)
	server := link.Server{
		SecretOf: func(link.Identity) (link.Secret, bool) { return j.hostSecret(), true },
		Admitted: func(conn net.Conn, _ link.Identity) { guests <- conn },
	}
	var serving sync.WaitGroup
	over := make(chan struct{})
	serving.Go(func() { server.Serve(lingering{l, over}) })
	t.Cleanup(func() {
		close(over)
		serving.Wait()
	})
	defer l.Close()
	guest := &line{conn: await(t, guests)}
	must(receive(guest, func(n note) *hello { return n.Hello }))
	return guest
}

func TestAGuestTakesOverFromALeaderThatLeftBeforeTheWelcome(t *testing.T) {
	h := newHandJob(t, 2)
	leader := standIn(t, h.rankEnv(1, "SHMCOMM_HOST=b"))
	host := must(link.ListenLocal(leader.hostName()))
	guest := h.start(1, "SHMCOMM_HOST=b")
	chairOnce(t, leader, host).conn.Close()
	checkJob(t, joined(t, h.start(0, ""), guest), 0, 1)
}

func TestAChairHearsAGuestThatFailedBeforeTheWelcome(t *testing.T) {
	h := newOneHostJob(t, 2)
	j := standIn(t, h.rankEnv(1, ""))
	leader := h.start(0, "")
	var conn net.Conn
	for conn == nil {
		conn, _ = dialLocal(j.hostName())
		time.Sleep(time.Millisecond)
	}
	defer conn.Close()
	must(j.introduce(t.Context(), conn, j.hostSecret(), anyChair))
	must(0, conn.(*net.UnixConn).CloseRead()) // so the welcome cannot be sent
	l := j.newLine(conn, 0)
	l.send(note{Hello: &hello{Size: 2, Encrypt: true, Sources: j.given.sources(), Patience: time.Hour}})
	l.send(note{Failure: &PeerError{Rank: 1, Cause: "the real cause"}})
	wantText(t, leader.failure(t), "the real cause")
}

func TestAGuestAdmittedAfterTheFailureIsToldOfIt(t *testing.T) {
	chair := standIn(t, newOneHostJob(t, 2).rankEnv(0, ""))
	chair.announceFailure(errors.New("the real cause"))
	near, far := net.Pipe()
	go func() { chair.newLine(near, 1).conn.Close() }()
	_, err := receive(&line{conn: far}, func(n note) *welcome { return n.Welcome })
	wantText(t, err, "the real cause")
}

func TestRankZeroIsBlamedIfItsRendezvousHasGone(t *testing.T) {
	l := newPMILauncher(t, 2)
	guest := l.start(t, 1, "")
	root := must(pmi.NewClient(l.ranks[0]))
	must(0, root.Put(invitationKey, "secret,"+newHandJob(t, 2).address))
	must(0, root.Barrier())
	err := guest.failure(t)
	if blamed, ok := errors.AsType[*PeerError](err); !ok || blamed.Rank != 0 || !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("got %v, which blames %v", err, blamed)
	}
	wantText(t, err, "firewall")
}

func TestAFollowerThatLeavesAsTheSegmentIsMadeIsBlamedByTheRest(t *testing.T) {
	h := newOneHostJob(t, 3)
	making, left, failed := make(chan struct{}), make(chan struct{}), make(chan error)
	go func() {
		_, err := join(t.Context(), must(readPlan(variables(h.rankEnv(0, "")), inheritance{})), func(ranks int) int {
			close(making)
			<-left
			return pageEach(ranks)
		})
		failed <- err
	}()
	leaver := follower(t, h.rankEnv(2, ""))
	leaver.send(note{Ready: &ready{Rank: 2, Patience: time.Hour}})
	other := h.start(1, "")
	await(t, making)
	must(0, leaver.conn.(*net.UnixConn).CloseRead()) // unlike Close, it works while a child is being forked
	defer leaver.conn.Close()
	close(left)
	for _, err := range []error{await(t, failed), other.failure(t)} {
		if blamed, ok := errors.AsType[*PeerError](err); !ok || blamed.Rank != 2 {
			t.Errorf("got %v", err)
		}
	}
}

func TestARankThatIsSlowToSayWhyItFailedIsStillHeard(t *testing.T) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	ours := must(net.Dial("tcp", l.Addr().String()))
	theirs := &line{conn: must(l.Accept())}
	defer theirs.conn.Close()
	j := standIn(t, newHandJob(t, 2).rankEnv(1, ""))
	j.newLine(ours, 0)
	ours.SetWriteDeadline(time.Now()) // as lastWordsTimeout after its start-up has ended
	j.announceFailure(errors.New("the real cause"))
	j.disperse()
	_, err := receiveLayout(theirs)
	wantText(t, err, "the real cause")
}
