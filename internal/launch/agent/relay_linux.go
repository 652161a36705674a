package agent

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/job/control"
	"github.com/shmcomm/shmcomm/internal/job/pmi"
	"github.com/shmcomm/shmcomm/internal/launch/process"
	"github.com/shmcomm/shmcomm/internal/launch/wire"
)

// A rank is a started process, with the agent's ends of its pipes and sockets.
type rank struct {
	number, pid    int
	stdin          *inputPipe // only for a rank whose input comes over the link
	stdout, stderr *os.File
	pmi, control   *os.File
	conversation   *control.Conn
	spoke          atomic.Bool // it has used PMI, as every parallel program does to start

	listeners      sync.WaitGroup // the readers of the two sockets
	input, replies wire.Queue     // writes, which wait for as long as the rank does not read
}

// relay passes all that r writes to the launcher.
func (a *agent) relay(r *rank) {
	r.conversation = control.NewConn(r.control)
	a.outputs.Go(func() { a.relayOutput(r.stdout, wire.Message{Kind: wire.Output, Rank: r.number}) })
	a.outputs.Go(func() { a.relayOutput(r.stderr, wire.Message{Kind: wire.Output, Rank: r.number, Stderr: true}) })
	r.listeners.Go(func() {
		defer r.pmi.Close()
		for lines := pmi.NewScanner(r.pmi); lines.Scan(); {
			r.spoke.Store(true)
			a.link.Send(wire.Message{Kind: wire.PMI, Rank: r.number, Data: lines.Bytes()})
		}
	})
	r.listeners.Go(func() {
		defer r.control.Close()
		for {
			m, err := r.conversation.Receive()
			if err != nil {
				return
			}
			a.link.Send(wire.Message{Kind: wire.Control, Rank: r.number, Control: &m})
		}
	})
}

func (a *agent) relayOutput(pipe *os.File, m wire.Message) {
	defer pipe.Close()
	send := func(data []byte) {
		select {
		case a.window <- struct{}{}:
		case <-a.draining:
		}
		m.Data = data
		a.link.Send(m)
	}
	defer send(nil)
	for buf := make([]byte, wire.ChunkBytes); ; {
		n, err := pipe.Read(buf)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			// The job is over, but a process outside it may hold the pipe open for ever.
			if rest := readWithoutWaiting(pipe); len(rest) > 0 {
				send(rest)
			}
		}
		if err != nil {
			return
		}
		send(buf[:n])
	}
}

// readWithoutWaiting returns what a non-blocking pipe holds now.
func readWithoutWaiting(pipe *os.File) (data []byte) {
	process.WithDescriptor(pipe, func(fd int) {
		if n, err := unix.IoctlGetInt(fd, unix.TIOCINQ); err == nil && n > 0 {
			data = make([]byte, n)
			n, _ = unix.Read(fd, data)
			data = data[:max(n, 0)]
		}
	})
	return data
}

// drainSockets waits until all that an exited rank sent has been relayed.
func (r *rank) drainSockets() {
	process.EndReads(r.pmi)
	process.EndReads(r.control)
	r.listeners.Wait()
}

// deliver passes on a message from the launcher. Write errors mean that the rank
// has closed its end or exited, and neither needs any action here.
func (r *rank) deliver(m wire.Message, link *wire.Link) {
	switch m.Kind {
	case wire.PMI:
		r.replies.Do(func() { _, _ = r.pmi.Write(m.Data) })
	case wire.Control:
		r.replies.Do(func() { _ = r.conversation.Send(*m.Control) })
	case wire.Input:
		r.input.Do(func() {
			if len(m.Data) == 0 {
				r.stdin.writer.Close()
			} else if r.stdin.write(m.Data) == nil {
				link.Send(wire.Message{Kind: wire.Ack})
			}
		})
	}
}
