//go:build !linux

package boot

import (
	"os"
	"syscall"

	"github.com/shmcomm/shmcomm/internal/sys"
)

func awaitReadable(syscall.Conn) error { return sys.ErrUnsupported }

func claimSocket(string) *os.File { return nil }
func peerPID(*os.File) int        { return 0 }
func ancestorWithout(string) int  { return 0 }
func openProcess(int) *os.File    { return nil }
