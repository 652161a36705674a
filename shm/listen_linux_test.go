package shm

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestDialWaitsWhileTheKernelsQueueIsFull(t *testing.T) {
	l := listen(t)
	name := l.Addr().String()
	must(0, must(l.(*listener).socket.SyscallConn()).Control(func(fd uintptr) { must(0, unix.Listen(int(fd), 1)) }))
	for range backlog + 2 { // a queue of length 1 holds two
		for {
			silent, err := net.Dial("unix", name)
			if !errors.Is(err, syscall.EAGAIN) {
				defer must(silent, err).Close()
				break
			}
		}
	}
	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := Dial(brief, name); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Dial gave %v", err)
	}
}

func TestABurstOfDialsAllConnect(t *testing.T) {
	l := listen(t)
	must(0, must(l.(*listener).socket.SyscallConn()).Control(func(fd uintptr) { must(0, unix.Listen(int(fd), 16)) }))
	go func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			c.Close()
		}
	}()
	var dials sync.WaitGroup
	for range 3 * backlog {
		dials.Go(func() {
			if c, err := Dial(t.Context(), l.Addr().String()); err != nil {
				t.Error(err)
			} else {
				c.Close()
			}
		})
	}
	dials.Wait()
}

func TestCloseRemovesOnlyItsOwnSocket(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	first := must(Listen(path))
	must(0, os.Remove(path))
	second := must(Listen(path))
	must(0, first.Close())
	connect(t, second)
	must(0, second.Close())
	if left := must(os.ReadDir(filepath.Dir(path))); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestCloseFindsItsSocketFromAnotherDirectory(t *testing.T) {
	home := t.TempDir()
	t.Chdir(home)
	l := must(Listen("s"))
	t.Chdir(t.TempDir())
	must(0, os.WriteFile("s", nil, 0o600))
	must(0, l.Close())
	if _, err := os.Stat("s"); err != nil || len(must(os.ReadDir(home))) > 0 {
		t.Errorf("the other file gives %v, and %v is left", err, must(os.ReadDir(home)))
	}
}

func TestOneOfManyListensTakesAStalePath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	for round := range 1000 {
		stale := must(net.ListenUnix("unix", &net.UnixAddr{Name: path}))
		stale.SetUnlinkOnClose(false)
		stale.Close()
		winners := make(chan net.Listener, 8)
		var calls sync.WaitGroup
		for range cap(winners) {
			calls.Go(func() {
				if l, err := Listen(path); err == nil {
					winners <- l
				} else if !errors.Is(err, syscall.EADDRINUSE) {
					t.Error(err)
				}
			})
		}
		calls.Wait()
		if len(winners) != 1 {
			t.Fatalf("%d succeeded in round %d", len(winners), round)
		}
		(<-winners).Close()
	}
}

func TestErrorsNameThePackageOnce(t *testing.T) {
	if ranWithoutLog(t) {
		return
	}
	l := listen(t)
	a, _ := connect(t, l)
	limitFileSize(t, connSize/2)
	_, dialErr := Dial(t.Context(), l.Addr().String())
	for cause, err := range map[error]error{syscall.EFBIG: dialErr, ErrCorrupt: a.opError("read", ErrCorrupt)} {
		if !errors.Is(err, cause) || strings.Contains(err.Error(), "shm: ") {
			t.Errorf("got %v", err)
		}
	}
}
