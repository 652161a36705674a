package agent

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// An inputPipe carries the launcher's input to rank 0, and counts how much of it is read.
type inputPipe struct {
	writer  *os.File
	reader  int // a copy of the rank's end, which keeps what the rank leaves
	written int
}

func (p *inputPipe) write(data []byte) error {
	n, err := p.writer.Write(data)
	p.written += n
	return err
}

// inputRead ends the relayed input, and returns how many bytes of it rank 0 has read.
func (a *agent) inputRead() int {
	r := a.ranks[0]
	if r == nil || r.stdin == nil {
		return 0
	}
	_ = r.stdin.writer.SetWriteDeadline(time.Now()) // fails if the input has ended
	<-r.input.Drained()
	unread, _ := unix.IoctlGetUint32(r.stdin.reader, unix.TIOCINQ)
	return r.stdin.written - int(unread)
}
