package promises

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/comm"
)

// On five hosts these two have no link until one needs it.
const dialler, dialled = 1, 3

// greetNeighbors waits for the links that a rank makes unasked, which are those of a ring.
func (r *rank) greetNeighbors() {
	size := r.world.Size()
	must(comm.Sendrecv[byte](r.ctx, r.world, nil, (r.id+size-1)%size, nil, (r.id+1)%size, 0))
	r.meet("greeted", r.everyone()...)
}

// useUpDescriptors leaves so many free, and returns a function that frees the rest.
func useUpDescriptors(free int) (release func()) {
	setLimit(unix.RLIMIT_NOFILE, 128)
	var held []int
	for {
		fd, err := unix.Open(os.DevNull, unix.O_RDONLY, 0)
		if err != nil {
			fails(err, unix.EMFILE)
			break
		}
		held = append(held, fd)
	}
	closeAll := func(fds []int) {
		for _, fd := range fds {
			ok(unix.Close(fd))
		}
	}
	closeAll(held[:free])
	return func() { closeAll(held[free:]) }
}

// A shortage is one rank's lack of descriptors when the dialler first sends to the dialled.
type shortage struct {
	rank, free int
}

// inEveryShortage runs the two ranks' parts, and requires that afterwards they
// can talk and that no other rank has heard of a death.
func inEveryShortage(t *testing.T, env []string, f func(r *rank, s shortage, release func())) {
	t.Parallel()
	for side, short := range map[string]int{"dialler": dialler, "dialled": dialled} {
		for free := range 2 {
			t.Run(fmt.Sprintf("%s-has-%d-free", side, free), func(t *testing.T) {
				t.Parallel()
				processes{layout: "ABCDE", env: env}.run(t, func(r *rank) {
					r.greetNeighbors()
					release := func() {}
					if r.id == short {
						release = useUpDescriptors(free)
						r.announce("short")
					}
					r.await("short", short)
					if r.id == dialler || r.id == dialled {
						f(r, shortage{short, free}, release)
					}
					const last = 9
					if r.id != dialler {
						r.recv(r.world, small, comm.AnySource, last) // any death fails a wildcard
					} else {
						for _, to := range []int{dialled, 0, 2, 4} {
							r.send(r.world, small, to, last)
						}
					}
					r.barrier()
				})
			})
		}
	}
}

func TestLastingLackOfDescriptorsIsNamedAndKillsNobody(t *testing.T) {
	inEveryShortage(t, []string{"SHMCOMM_LINK_TIMEOUT=1s"}, func(r *rank, s shortage, release func()) {
		if r.id == dialled {
			r.await("tried", dialler)
			release()
			r.announce("released")
			if recvValue[bool](r, dialler, 2) {
				r.recv(r.world, small, dialler, 1)
			}
			return
		}
		err := comm.Send(r.ctx, r.world, message(small, 1), dialled, 1)
		if err != nil || s.free == 0 { // one may be enough
			check(err != nil && strings.Contains(err.Error(), "too many open files") && !errors.Is(err, comm.ErrPeerGone), "Send = %v", err)
			check(errors.Is(err, unix.EMFILE) == (s.rank == dialler), "the wrong rank is said to be short: %v", err)
		}
		release()
		r.announce("tried")
		r.await("released", dialled)
		ok(comm.SendValue(r.ctx, r.world, err == nil, dialled, 2))
	})
}

func TestReceiverThatLacksDescriptorsNamesItsOwnLack(t *testing.T) {
	t.Parallel()
	processes{layout: "ABCDE", env: []string{"SHMCOMM_LINK_TIMEOUT=1s"}}.run(t, func(r *rank) {
		r.greetNeighbors()
		if r.id == dialler {
			release := useUpDescriptors(0)
			_, err := comm.Recv[byte](r.ctx, r.world, nil, dialled, 0)
			fails(err, unix.EMFILE)
			release()
		}
		r.meet("tried", r.everyone()...)
		r.barrier()
	})
}

func TestPassingLackOfDescriptorsFailsNothing(t *testing.T) {
	inEveryShortage(t, nil, func(r *rank, _ shortage, release func()) {
		r.meet("ready", dialler, dialled)
		time.AfterFunc(4*stall, release)
		if r.id == dialler {
			r.send(r.world, small, dialled, 1)
			r.send(r.world, offered, dialled, 2)
		} else {
			r.recv(r.world, small, dialler, 1)
			r.recv(r.world, offered, dialler, 2)
		}
	})
}

// ownPort is the address at which this rank listens for others.
func ownPort() string {
	for _, fd := range sockets() {
		listening, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN)
		name, _ := unix.Getsockname(fd)
		if inet, isInet := name.(*unix.SockaddrInet4); isInet && listening != 0 && netip.AddrFrom4(inet.Addr).IsLoopback() {
			return netip.AddrPortFrom(netip.AddrFrom4(inet.Addr), uint16(inet.Port)).String()
		}
	}
	panic("this rank does not listen on loopback")
}

func TestIdleConnectionsToARanksPortDoNotEndTheJob(t *testing.T) {
	t.Parallel()
	const idle, crowded, crowder, caller, called = 1100, 1, 0, 3, 4
	needsDescriptors(t, 2*idle)
	processes{layout: "ABCDEF"}.run(t, func(r *rank) {
		r.greetNeighbors()
		switch r.id {
		case crowder:
			address := recvValue[string](r, crowded, 0)
			for range idle {
				defer must(net.Dial("tcp", address)).Close()
			}
			r.announce("crowded")
		case crowded:
			setLimit(unix.RLIMIT_NOFILE, 1024)
			ok(comm.SendValue(r.ctx, r.world, ownPort(), crowder, 0))
			r.await("crowded", crowder)
			time.Sleep(stall)
			r.send(r.world, offered, called, 1)
			r.recv(r.world, offered, caller, 1)
			check(len(sockets()) < idle/4, "%d sockets are open", len(sockets()))
		case caller:
			r.await("crowded", crowder)
			r.send(r.world, offered, crowded, 1)
		case called:
			r.await("crowded", crowder)
			r.recv(r.world, offered, comm.AnySource, 1)
		}
		r.meet("done", r.everyone()...)
		r.barrier()
	})
}

func recvValue[T any](r *rank, from, tag int) T {
	v, _, err := comm.RecvValue[T](r.ctx, r.world, from, tag)
	return must(v, err)
}
