package process

import (
	"cmp"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/launch/report"
)

// ExitOf says how a process ended.
func ExitOf(status unix.WaitStatus) report.Exit {
	if sig := status.Signal(); status.Signaled() {
		return report.Exit{Code: SignalCode(sig), Signal: cmp.Or(unix.SignalName(sig), fmt.Sprint(sig))}
	}
	return report.Exit{Code: status.ExitStatus()}
}

// EndReads ends the socket to a rank that has exited after its last byte, even if an
// orphan holds the other end. A rank's messages must be read before its exit is judged.
func EndReads(socket *os.File) {
	WithDescriptor(socket, func(fd int) { _ = unix.Shutdown(fd, unix.SHUT_RD) })
}
