package link

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func TestMain(m *testing.M) { jobtest.Main(m, map[string]func(){"starved": serveStarved}) }

// serveStarved is a server in a process that takes every descriptor it can get
// on each line of its input, and then prints its address.
func serveStarved() {
	const limit = 32
	must(0, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: limit, Max: limit}))
	l := must(Listen("127.0.0.1:0"))
	s := Server{Self: acceptor, SecretOf: ownJob, Admitted: func(conn net.Conn, _ Identity) {
		defer conn.Close()
		fmt.Fprint(conn, "admitted")
	}}
	go s.Serve(l)
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		for !holdsSpare(limit) {
			time.Sleep(time.Millisecond)
		}
		for range 3 { // long enough to catch a spare that is freed for no caller
			for range limit {
				syscall.Dup(0)
			}
			time.Sleep(acceptPause)
		}
		fmt.Println(l.Addr())
	}
}

func holdsSpare(limit int) bool {
	for fd := range limit {
		target, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
		flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if target == os.DevNull && flags == unix.FD_CLOEXEC { // an inherited one lacks the flag
			return true
		}
	}
	return false
}

func TestAServerWithNoDescriptorStillAnswers(t *testing.T) {
	job := jobtest.Launcher(t, jobtest.Self(), "starved")
	orders := must(job.StdinPipe())
	job.Start()
	for round := range 3 {
		fmt.Fprintln(orders)
		job.Await("\n", round+1)
		var address string
		fmt.Sscan(job.Output().Stdout, &address)
		if round == 1 {
			dial(t, address) // an idle caller gets the spare first
		}
		var conn net.Conn
		enter(t, address, func(c net.Conn) net.Conn {
			conn = c
			return c
		})
		if reply, err := io.ReadAll(conn); string(reply) != "admitted" {
			t.Fatalf("got %q, %v", reply, err)
		}
	}
	orders.Close()
	job.Wait().Succeeded(t)
}
