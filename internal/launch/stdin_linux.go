package launch

import (
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/launch/wire"
)

// inputPoll bounds a wait for input, and is how often a job in the background looks
// whether it has been given the terminal. No signal announces that.
const inputPoll = 500 * time.Millisecond

// inputHost is that of the rank which gets standard input.
func (j *launcher) inputHost() *host { return j.hostOf[j.config.StdinRank] }

// forwardInput copies standard input to a rank on a remote host, or in a job that
// started in the background. It puts a token in window for each Input that it sends.
func forwardInput(h *host, window chan<- struct{}) {
	for {
		select {
		case <-h.ctx.Done():
			return
		case window <- struct{}{}:
		}
		for ready := false; !ready; {
			ready = awaitInput()
			if h.ctx.Err() != nil { // what has come is for the next attempt
				return
			}
		}
		data := make([]byte, wire.ChunkBytes)
		n, _ := os.Stdin.Read(data) // an error ends the input, as end-of-file does
		h.send(wire.Message{Kind: wire.Input, Rank: h.part.StdinRank, Data: data[:n]})
		if n == 0 {
			return
		}
	}
}

// awaitInput waits at most inputPoll, and reports whether a read would return at
// once. No sleep in a system call may be endless, and Go's poller is no way out:
// it needs the input to be non-blocking, which the shell that shares it would see.
func awaitInput() bool {
	n, err := unix.Poll([]unix.PollFd{{Fd: int32(unix.Stdin), Events: unix.POLLIN}}, int(inputPoll.Milliseconds()))
	if n > 0 && inBackground() { // a read would stop the whole launcher
		time.Sleep(inputPoll)
		return false
	}
	return n > 0 || err != nil && err != unix.EINTR
}

// rewindInput puts a regular file back to start for the next attempt. After the last,
// it gives back what was read ahead, for the next command of a script.
func (j *launcher) rewindInput(start int64) {
	j.forwarding.Wait() // not for long, since a read of a file waits for nobody
	if j.restarts() {
		_, _ = os.Stdin.Seek(start, io.SeekStart)
	} else if reader := j.inputHost(); reader.part.Stdin == wire.RelayedStdin {
		_, _ = os.Stdin.Seek(start+int64(reader.inputRead), io.SeekStart)
	}
}
