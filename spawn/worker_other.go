//go:build !linux

package spawn

import (
	"os"

	"github.com/shmcomm/shmcomm/internal/job/boot"
	"github.com/shmcomm/shmcomm/internal/launch/report"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// The Linux file documents these.

type worker struct {
	socket *os.File
	exited chan struct{}
}

func startWorker(boot.Spawned) (*worker, error) { return nil, sys.ErrUnsupported }

func (*worker) kill()                 {}
func (*worker) reap(bool) report.Exit { return report.Exit{} }
