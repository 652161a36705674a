package agent

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/launch/process"
)

// An inputPipe carries the launcher's input to a rank, and counts how much of it is read.
type inputPipe struct {
	writer  *os.File
	reader  int // a copy of the rank's end, which keeps what the rank leaves
	written int
}

// newInputPipe makes a child's standard input.
func newInputPipe(ends *process.Files) *inputPipe {
	var pipe [2]int
	err := unix.Pipe2(pipe[:], unix.O_CLOEXEC)
	p := new(inputPipe)
	if err == nil {
		p.reader, err = unix.FcntlInt(uintptr(pipe[0]), unix.F_DUPFD_CLOEXEC, 0)
	}
	p.writer = ends.Share(0, pipe[0], pipe[1], err)
	return p
}

func (p *inputPipe) write(data []byte) error {
	n, err := p.writer.Write(data)
	p.written += n
	return err
}

// inputRead ends the relayed input, and returns how many bytes of it the rank has read.
func (a *agent) inputRead() int {
	if a.job == nil {
		return 0
	}
	r := a.ranks[a.job.StdinRank]
	if r == nil || r.stdin == nil {
		return 0
	}
	_ = r.stdin.writer.SetWriteDeadline(time.Now()) // fails if the input has ended
	<-r.input.Drained()
	unread, _ := unix.IoctlGetUint32(r.stdin.reader, unix.TIOCINQ)
	return r.stdin.written - int(unread)
}
