package shm

import (
	"bytes"
	"context"
	crand "crypto/rand"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/net/nettest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func freshName() string { return "@shmcomm-test-" + crand.Text() }

func listen(t *testing.T) net.Listener {
	l := must(Listen(freshName()))
	t.Cleanup(func() { l.Close() })
	return l
}

// connect also shows that Dial does not wait for Accept.
func connect(t *testing.T, l net.Listener) (dialler, accepted *conn) {
	dialler = must(Dial(t.Context(), l.Addr().String())).(*conn)
	accepted = must(l.Accept()).(*conn)
	t.Cleanup(func() { dialler.Close(); accepted.Close() })
	return dialler, accepted
}

func TestConn(t *testing.T) {
	l := listen(t)
	nettest.TestConn(t, func() (a, b net.Conn, stop func(), err error) {
		a, b = connect(t, l)
		return a, b, func() { a.Close(); b.Close() }, nil
	})
}

// untilAsleep returns once a call in h has told its peer that it sleeps.
func untilAsleep(h *half) {
	for h.own.rest.Load() != asleep {
		time.Sleep(100 * time.Microsecond)
	}
}

// With no spinning every wait is a sleep, and no timer makes up for a lost wake-up.
func TestBytesArriveWholeWhetherOrNotTheEndsSleep(t *testing.T) {
	for _, skips := range []int{0, 1 << 30} {
		a, b := connect(t, listen(t))
		a.in.skips, a.out.skips, b.in.skips, b.out.skips = skips, skips, skips, skips
		sent := make([]byte, 8<<20)
		must(rand.NewChaCha8([32]byte{}).Read(sent))
		go func() { must(io.CopyBuffer(b, b, make([]byte, 70_001))); b.CloseWrite() }()
		go func() {
			random := rand.New(rand.NewPCG(1, 1))
			for rest := sent; len(rest) > 0; {
				rest = rest[must(a.Write(rest[:min(random.IntN(1<<random.IntN(21)), len(rest))])):]
			}
			a.CloseWrite()
		}()
		if got, err := io.ReadAll(a); err != nil || !bytes.Equal(got, sent) {
			t.Errorf("%d bytes came back, of %d: %v", len(got), len(sent), err)
		}
	}
}

func TestHalvesCloseOnTheirOwn(t *testing.T) {
	a, b := connect(t, listen(t))
	stuck := make(chan error)
	go func() { _, err := b.Write(make([]byte, 2*pipeSize)); stuck <- err }()
	untilAsleep(&b.out)
	must(a.Write([]byte("still")))
	if err := errors.Join(a.CloseRead(), a.CloseWrite()); err != nil {
		t.Fatal(err)
	}
	_, readErr := a.Read(make([]byte, 1))
	_, writeErr := a.Write([]byte{1})
	if stuckErr := <-stuck; !errors.Is(stuckErr, syscall.EPIPE) || !errors.Is(writeErr, syscall.EPIPE) || readErr != io.EOF {
		t.Errorf("the waiting write gave %v, a later one %v, and a read %v", stuckErr, writeErr, readErr)
	}
	if got, err := io.ReadAll(b); string(got) != "still" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	a.Close()
	for _, err := range []error{a.Close(), a.CloseWrite(), a.SetDeadline(time.Now())} {
		if !errors.Is(err, net.ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
	}
}

const envDial = "SHM_TEST_DIAL"

// The peer is this test again. It writes a count until it is killed.
func TestAPeerThatDiesInMidWriteLeavesOnlyGoodBytes(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts a process, which an emulator cannot")
	}
	const period = 251
	if name := os.Getenv(envDial); name != "" {
		c, text := must(Dial(t.Context(), name)), make([]byte, period*4000)
		for i := range text {
			text[i] = byte(i % period)
		}
		for {
			must(c.Write(text))
		}
	}
	l := listen(t)
	for round := range 5 {
		peer := exec.Command(must(os.Executable()), "-test.run=^"+t.Name()+"$")
		peer.Env = append(os.Environ(), envDial+"="+l.Addr().String())
		must(0, peer.Start())
		c := must(l.Accept())
		got := make([]byte, round*1_000_003)
		must(io.ReadFull(c, got))
		must(0, peer.Process.Kill())
		for i, b := range append(got, must(io.ReadAll(c))...) {
			if b != byte(i%period) {
				t.Fatalf("byte %d is %d", i, b)
			}
		}
		if _, err := c.Write([]byte{1}); !errors.Is(err, syscall.EPIPE) {
			t.Errorf("a write to the dead gave %v", err)
		}
		c.Close()
		_ = peer.Wait() // it was killed
	}
}

func TestAPeerThatScribblesCannotCrashOrHoldThisEnd(t *testing.T) {
	l, corrupt := listen(t), 0
	for seed := range uint64(200) {
		peer, c := connect(t, l)
		random, buf := rand.New(rand.NewPCG(seed, 0)), make([]byte, 100_000)
		for range 20 {
			must(peer.Write(buf[:1+random.IntN(5000)]))
		}
		// Only the signals, the positions and the first cells matter.
		for range 1 + random.IntN(60) {
			peer.mapping[headerSize+random.IntN(2)*pipeSize+random.IntN(22)*128+random.IntN(8)] = byte(random.Uint32())
		}
		var calls sync.WaitGroup
		for _, call := range []func([]byte) (int, error){c.Read, c.Write} {
			calls.Go(func() {
				for own := make([]byte, len(buf)); ; {
					if _, err := call(own); errors.Is(err, ErrCorrupt) {
						corrupt++
						return
					} else if err != nil {
						return
					}
				}
			})
		}
		peer.socket.Close() // as if it had died
		calls.Wait()
		c.Close()
		peer.Close()
	}
	if corrupt == 0 {
		t.Error("no damage was ever reported")
	}
}

func TestOtherUsersAreRefusedAtBothEnds(t *testing.T) {
	var stranger atomic.Bool
	currentUser = func() int {
		if stranger.Load() {
			return os.Geteuid() + 1
		}
		return os.Geteuid()
	}
	t.Cleanup(func() { currentUser = os.Geteuid })
	l := listen(t)
	stranger.Store(true)
	if _, err := Dial(t.Context(), l.Addr().String()); !errors.Is(err, os.ErrPermission) {
		t.Errorf("Dial gave %v", err)
	}
	caller := must(net.Dial("unix", l.Addr().String()))
	defer caller.Close()
	if answer := must(io.ReadAll(caller)); answer[0] != refusal || !bytes.Contains(answer, []byte("belong to users")) {
		t.Errorf("the listener answered %q", answer)
	}
}

func TestCallersThatAreNotDiallersHoldNothingUp(t *testing.T) {
	l := listen(t)
	silent, talker := must(net.Dial("unix", l.Addr().String())), must(net.Dial("unix", l.Addr().String()))
	defer silent.Close()
	defer talker.Close()
	must(talker.Write([]byte("G")))
	if answer := must(io.ReadAll(talker)); !bytes.Contains(answer, []byte(errStranger.Error())) {
		t.Errorf("the listener answered %q", answer)
	}
	a, b := connect(t, l)
	must(a.Write([]byte{7}))
	if got := make([]byte, 2); must(b.Read(got)) != 1 || got[0] != 7 {
		t.Errorf("got %v", got)
	}
}

func TestBadNamesAndOtherListenersAreNamed(t *testing.T) {
	plain, file := must(net.Listen("unix", freshName())), filepath.Join(t.TempDir(), "f")
	defer plain.Close()
	must(0, os.WriteFile(file, []byte("keep"), 0o600))
	dialErr := func(ctx context.Context, name string) error { _, err := Dial(ctx, name); return err }
	listenErr := func(name string) error { _, err := Listen(name); return err }
	for want, err := range map[string]error{
		"listen shm : the name is empty": listenErr(""),
		"the name has 200 bytes":         dialErr(t.Context(), strings.Repeat("n", 200)),
		"address already in use":         listenErr(file),
		"no such file":                   dialErr(t.Context(), file+"2"),
	} {
		if _, ok := errors.AsType[*net.OpError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	// The words differ if the time is up before the socket connects.
	if err := dialErr(brief, plain.Addr().String()); !errors.As(err, new(*net.OpError)) || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a listener that never answers gave %v", err)
	}
	if string(must(os.ReadFile(file))) != "keep" {
		t.Error("a file that is no socket was replaced")
	}
}

func mappings() int {
	return bytes.Count(must(os.ReadFile("/proc/self/maps")), []byte("memfd:shmcomm"))
}
func descriptors() int { return len(must(os.ReadDir("/proc/self/fd"))) }

func TestIdleConnectionsNeedNoThreadsAndLeaveNothing(t *testing.T) {
	const count = 1000
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil || limit.Cur < 3*count {
		t.Skip("needs more descriptors")
	}
	listen(t).Close() // the runtime's poller keeps descriptors of its own
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	threads, maps, fds := pprof.Lookup("threadcreate").Count(), mappings(), descriptors()
	path := filepath.Join(t.TempDir(), "s")
	l := must(Listen(path))
	var diallers []*conn
	var echoing sync.WaitGroup
	for range count {
		a, b := connect(t, l)
		diallers = append(diallers, a)
		echoing.Go(func() { must(io.Copy(b, b)); b.Close() })
		untilAsleep(&b.in)
	}
	if added := pprof.Lookup("threadcreate").Count() - threads; added > 50 {
		t.Errorf("%d sleeping connections added %d threads", count, added)
	}
	for _, a := range diallers {
		must(a.Write([]byte{1}))
		must(a.Read(make([]byte, 1)))
		a.Close()
	}
	echoing.Wait()

	unaccepted := must(Dial(t.Context(), path))
	l.Close()
	if _, err := unaccepted.Read(make([]byte, 1)); err != io.EOF {
		t.Errorf("a connection that was never accepted gave %v", err)
	}
	unaccepted.Close()
	if _, err := l.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Accept after Close gave %v", err)
	}
	if _, err := os.Lstat(path); err == nil || mappings() != maps || descriptors() != fds {
		t.Errorf("the path gives %v; %d mappings and %d descriptors are left", err, mappings()-maps, descriptors()-fds)
	}
}

func TestACallThatFailsAsItArmsIsNotLeftAsleep(t *testing.T) {
	a, _ := connect(t, listen(t))
	must(0, a.SetDeadline(time.Unix(1, 0)))
	for h, call := range map[*half]func([]byte) (int, error){&a.in: a.Read, &a.out: a.Write} {
		h.own.rest.Store(asleep)
		if _, err := call([]byte{0}); !errors.Is(err, os.ErrDeadlineExceeded) || h.own.rest.Load() != awake {
			t.Errorf("got %v, and the state %d", err, h.own.rest.Load())
		}
	}
}
