package link

import "github.com/shmcomm/shmcomm/internal/frame"

// A Job is socket work that takes too long to do under the lock: writing a chunk, reading
// one into its buffer, or flushing. From its start to its End it has that half of the socket.
type Job struct {
	Link *Link
	Head frame.Head // of the chunk
	// Moved is how many bytes of the chunk Do has moved. Worked says whether it did anything.
	Moved  int
	Worked bool

	kind jobKind
	data []byte
	err  error
}

type jobKind uint8

const (
	writeJob jobKind = iota
	readJob
	flushJob
)

// Reads reports whether the chunk is coming in.
func (j *Job) Reads() bool { return j.kind == readJob }

// StartWrite makes j the writing of a frame. The link must have room.
func (l *Link) StartWrite(j *Job, h *frame.Head, body []byte) {
	*j, l.writing, l.network.working = Job{Link: l, Head: *h, kind: writeJob, data: body}, true, true
}

// setJobs notes which jobs the link needs.
func (l *Link) setJobs(readable, flushable bool) {
	if l.readable || l.flushable {
		l.network.jobs.Remove(&l.node)
	}
	if l.readable, l.flushable = readable, flushable; readable || flushable {
		l.network.jobs.Push(&l.node, l)
	}
}

// Working reports whether a Job is in progress. Only one may be.
func (n *Network) Working() bool { return n.working }

// HasJobs reports whether StartJob may find one. N may be nil.
func (n *Network) HasJobs() bool { return n != nil && !n.jobs.Empty() }

// StartJob makes j the next read or flush that is due, or reports false if none is.
func (n *Network) StartJob(j *Job) bool {
	for l := n.jobs.First(); l != nil; l = n.jobs.First() {
		// If both are due they take turns, so that neither direction starves.
		flush := l.flushable && (!l.readable || l.readLast)
		l.readLast = !flush
		l.setJobs(l.readable && flush, l.flushable && !flush)
		if flush {
			*j, l.writing, n.working = Job{Link: l, kind: flushJob}, true, true
			return true
		}
		// The link may have been read since, or the receive given up.
		if h, body, missing, _ := l.peek(); h != nil && h.Kind == frame.Data && len(body) == 0 && missing > 0 {
			if room, _ := n.Reader.RoomLocked(l, h.ID, missing); room != nil {
				*j, l.reading, n.working = Job{Link: l, Head: *h, kind: readJob, data: room}, true, true
				return true
			}
		}
	}
	return false
}

// Do runs without the lock.
func (j *Job) Do() {
	switch stream := j.Link.stream; j.kind {
	case writeJob:
		j.Moved, j.Worked = len(j.data), stream.TryWrite(j.Head.Bytes(), j.data)
	case readJob:
		j.Moved, _, j.err = stream.Fill(j.data)
		j.Worked = j.Moved > 0
	case flushJob:
		j.Worked = stream.Flush()
	}
}

// End gives the socket back.
func (j *Job) End() {
	l := j.Link
	l.network.working = false
	if j.data = nil; j.kind == readJob {
		l.reading, l.readFailed = false, j.err != nil
		if j.Head.Traffic != frame.Unmatched {
			l.oweAck()
		}
		l.renewIfDue()
		return
	}
	l.writing = false
	if j.kind == writeJob && j.Worked {
		owed := l.owesAck // for what may have been read meanwhile
		l.took(&j.Head)
		l.owesAck = owed
	}
	l.wrote()
	if l.sendFlight(); l.owesAck {
		l.oweAck()
	}
}
