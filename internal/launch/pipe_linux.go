package launch

import (
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// A pipeWatch notices that any process has read from standard input. A pipe cannot
// be rewound, so a job that was then started again would work on part of its input.
type pipeWatch struct{ inotify int }

// watchPipe returns nil unless standard input is a pipe.
func watchPipe() (*pipeWatch, error) {
	if info, err := os.Stdin.Stat(); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return nil, nil
	}
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err == nil {
		if _, err = unix.InotifyAddWatch(fd, "/proc/self/fd/0", unix.IN_ACCESS|unix.IN_ONESHOT); err != nil {
			unix.Close(fd)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("-restarts cannot watch the pipe on standard input (inotify: %w); use a file, or -stdin none", err)
	}
	return &pipeWatch{fd}, nil
}

func (w *pipeWatch) wasRead() bool {
	if w == nil {
		return false
	}
	eventBytes, _ := unix.IoctlGetUint32(w.inotify, unix.TIOCINQ)
	return eventBytes > 0
}

func (w *pipeWatch) close() {
	if w != nil {
		unix.Close(w.inotify)
	}
}
