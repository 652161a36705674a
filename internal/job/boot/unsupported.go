//go:build !linux

package boot

import (
	"net"
	"os"
	"syscall"

	"github.com/shmcomm/shmcomm/internal/sys"
)

func sendFiles(net.Conn, ...*os.File) error          { return sys.ErrUnsupported }
func receiveFiles(net.Conn, int) ([]*os.File, error) { return nil, sys.ErrUnsupported }
func awaitReadable(syscall.Conn) error               { return sys.ErrUnsupported }

func claimSocket(string) *os.File { return nil }
func peerPID(*os.File) int        { return 0 }
func ancestorWithout(string) int  { return 0 }
func openProcess(int) *os.File    { return nil }
