package jobtest

import (
	"errors"
	"fmt"
	"testing"

	"golang.org/x/sys/unix"
)

// ReservePort returns an address on loopback that is bound without listening, so
// that rank 0 may listen there but the kernel gives it to nobody else.
func ReservePort(t testing.TB) string {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { unix.Close(fd) })
	reuseErr := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	bindErr := unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
	bound, err := unix.Getsockname(fd)
	if err := errors.Join(reuseErr, bindErr, err); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint("127.0.0.1:", bound.(*unix.SockaddrInet4).Port)
}
