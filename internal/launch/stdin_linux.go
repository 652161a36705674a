package launch

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/launch/wire"
)

// foregroundPoll is how often a job in the background looks whether it has been
// given the terminal. No signal announces that.
const foregroundPoll = 500 * time.Millisecond

// forwardInput copies standard input to a rank 0 on a remote host. (A local one
// reads the file itself.) It puts a token in window for each Input that it sends.
func forwardInput(h *host, window chan<- struct{}) {
	for {
		var pause <-chan time.Time
		reserve := window
		if inBackground() { // a read would stop the whole launcher
			pause, reserve = time.After(foregroundPoll), nil
		}
		select {
		case <-h.ctx.Done():
			return
		case <-pause:
			continue
		case reserve <- struct{}{}:
		}
		data := make([]byte, wire.ChunkBytes)
		n, _ := os.Stdin.Read(data) // an error ends the input, as end-of-file does
		h.send(wire.Message{Kind: wire.Input, Data: data[:n]})
		if n == 0 {
			return
		}
	}
}

func inBackground() bool {
	group, err := unix.IoctlGetUint32(unix.Stdin, unix.TIOCGPGRP)
	return err == nil && int(group) != unix.Getpgrp()
}
