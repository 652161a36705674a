package launch

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/job/control"
	"github.com/shmcomm/shmcomm/internal/job/pmi"
	"github.com/shmcomm/shmcomm/internal/launch/report"
	"github.com/shmcomm/shmcomm/internal/launch/wire"
)

func (j *launcher) onEvent(e event) {
	switch {
	case e.gone:
		j.present--
		if e.err != nil && !j.spareHost(e.host, e.err) {
			j.noteInGrace(e.err.Error())
			j.onHostFailed(e.host, report.Verdict{Code: 1, Text: e.err.Error()})
		}
	case e.message != nil:
		j.onMessage(e.host, e.message)
	default:
		j.onReady(e.host)
	}
	j.review()
}

// onReady starts the ranks once all hosts have answered, so that a mistyped host
// leaves no job half run.
func (j *launcher) onReady(h *host) {
	h.ready = true
	j.unready--
	if j.unready > 0 || j.stage != running {
		return
	}
	for _, h := range j.hosts {
		h.start()
	}
	if reader := j.inputHost(); reader.part.Stdin == wire.RelayedStdin {
		j.forwarding.Go(func() { forwardInput(reader, j.inputWindow) })
	}
}

func (j *launcher) onMessage(h *host, m *wire.Message) {
	switch m.Kind {
	case wire.Output:
		j.printer.Print(m.Rank, m.Stderr, m.Data, func() { h.send(wire.Message{Kind: wire.Ack}) })
	case wire.Ack:
		<-j.inputWindow
	case wire.PMI:
		j.onPMI(m.Rank, string(m.Data))
	case wire.Control:
		j.onControl(m.Rank, m.Control)
	case wire.Exited:
		j.onExit(m.Rank, report.Exit{Code: m.Number, Signal: m.Text})
	case wire.Signalled:
		j.onHostInterrupt(h, unix.Signal(m.Number))
	case wire.CannotStart:
		j.final = true
		if h.remote() {
			m.Text = fmt.Sprintf("host %s: %s", h.Name, m.Text)
		}
		j.onHostFailed(h, report.Verdict{Code: m.Number, Text: m.Text})
	}
}

func (j *launcher) onPMI(rank int, line string) {
	if j.refused(rank) {
		return
	}
	err := j.pmi.Handle(rank, line)
	if abort, ok := errors.AsType[*pmi.AbortError](err); ok {
		j.ledger.Fault(rank, abort.Error(), abort.Code)
	} else if err != nil {
		j.ledger.Fault(rank, "broke the PMI protocol: "+err.Error(), 1)
	}
}

func (j *launcher) onControl(rank int, m *control.Message) {
	if h := j.hostOf[rank]; j.trace != nil && h.remote() && m.Sent != 0 {
		j.trace.Heard(h.Name, m.Sent, time.Now().UnixNano())
	}
	j.ledger.Hear(rank, m)
	switch m.Kind {
	case control.Joining:
		if !j.absences.anyJoined {
			j.slowStart = time.After(job.SlowStart)
		}
		j.absences.anyJoined = true
		j.checkEncryption(rank, m.Encrypt)
	case control.Left:
		j.expectNothingFrom(rank)
	case control.Failed:
		if j.ledger.AtFault(rank) {
			j.noteInGrace(j.ledger.Fate(rank))
		}
	case control.State:
		j.query.record(rank, m)
	case control.Stillness:
		j.stillness.note(rank, m)
	case control.Trace:
		if j.trace != nil {
			j.trace.Add(rank, m.Events)
		}
	case control.ProfileLost:
		j.lostProfiles = append(j.lostProfiles, rank)
	case control.Flushed:
		delete(j.unflushed, rank)
	}
}

func (j *launcher) onExit(rank int, exit report.Exit) {
	if exit.Code != 0 && j.canSpare(rank) {
		j.spareRank(rank, exit)
		return
	}
	j.ledger.Exit(rank, exit)
	if !j.stoppedAsAsked(exit) && j.ledger.AtFault(rank) {
		j.noteInGrace(j.ledger.Fate(rank))
	}
	j.writeOff(rank)
	if exit.Code != 0 {
		return
	}
	joined, phase := j.ledger.Ranks[rank].Joined, j.pmi.Phase(rank)
	if !joined && (phase == pmi.Active || phase == pmi.InBarrier) {
		// An MPI program's peers would wait for it for ever.
		j.ledger.Fault(rank, "exited with code 0 without calling MPI_Finalize", 1)
	}
	j.noteAbsence(rank)
}

// writeOff stops waiting for a rank, which has exited or whose host is lost.
func (j *launcher) writeOff(rank int) {
	if r := &j.ledger.Ranks[rank]; !r.Gone {
		r.Gone = true
		j.running--
		j.expectNothingFrom(rank)
	}
}

func (j *launcher) expectNothingFrom(rank int) {
	delete(j.unflushed, rank)
	delete(j.query.awaited, rank)
	j.stillness.note(rank, nil) // those that are left may now have only each other
}

// askAll sends a request to each rank that can answer, and returns those ranks.
func (j *launcher) askAll(request control.Kind) map[int]bool {
	asked := map[int]bool{}
	for rank, r := range j.ledger.Ranks {
		if r.Joined && !r.Left && !r.Gone {
			asked[rank] = true
			j.hostOf[rank].send(wire.Message{Kind: wire.Control, Rank: rank, Control: &control.Message{Kind: request}})
		}
	}
	return asked
}
