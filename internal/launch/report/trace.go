package report

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/shmcomm/shmcomm/internal/job/control"
)

// maxTracks bounds the tracks that one rank's concurrent calls are spread over.
const maxTracks = 64

// A Trace writes calls to a file as they arrive, in Chrome's trace-event format.
// Each rank is a process, numbered from 1 since viewers treat 0 specially. Times count from the Trace's creation.
type Trace struct {
	file    *os.File
	out     *bufio.Writer // it keeps its first error for Close
	encoder *json.Encoder
	began   int64
	written bool
	tracks  [][]int64 // for each rank, when the last call on each track ended
	hosts   []string  // by rank
	// lags has, by host, the least by which its clock has been behind this one when a message came.
	lags map[string]int64
}

type traceEvent struct {
	Name     string  `json:"name"`
	Phase    string  `json:"ph"`
	Process  int     `json:"pid"`
	Thread   int     `json:"tid"`
	Start    float64 `json:"ts"` // microseconds
	Duration float64 `json:"dur"`
	Args     any     `json:"args"`
}

type callArgs struct {
	Comm  string `json:"comm"`
	Peer  *int   `json:"peer,omitempty"`
	Tag   *int   `json:"tag,omitempty"`
	Way   string `json:"way,omitempty"`
	Bytes int64  `json:"bytes"`
}

// CreateTrace starts a trace of ranks on hosts, which are as for [NewLedger].
func CreateTrace(path string, hosts []string) (*Trace, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, fmt.Errorf("cannot write the trace: %w", err)
	}
	out := bufio.NewWriterSize(file, 64<<10)
	t := &Trace{file: file, out: out, encoder: json.NewEncoder(out), began: time.Now().UnixNano(), tracks: make([][]int64, len(hosts)),
		hosts: hosts, lags: map[string]int64{}}
	out.WriteString(`{"displayTimeUnit":"ns","traceEvents":[` + "\n")
	for rank, host := range hosts {
		t.write(traceEvent{Name: "process_name", Phase: "M", Process: rank + 1, Args: map[string]string{"name": rankName(rank, host)}})
	}
	return t, nil
}

// Heard aligns another host's clock with this one, to within the quickest message's journey.
// The times, in Unix nanoseconds, are those of one message on each.
func (t *Trace) Heard(host string, sent, came int64) {
	if lag, known := t.lags[host]; !known || came-sent < lag {
		t.lags[host] = came - sent
	}
}

// Add writes a rank's finished calls.
func (t *Trace) Add(rank int, events []control.Event) {
	for _, e := range events {
		args := callArgs{Comm: e.Comm, Bytes: e.Bytes}
		if e.Peer >= 0 {
			args.Peer = &e.Peer
		}
		if args.Way = e.Way; e.Tag >= 0 {
			args.Tag = &e.Tag
		}
		t.write(traceEvent{
			Name: e.Name, Phase: "X", Process: rank + 1, Thread: t.track(rank, e),
			Start: float64(e.Start+t.lags[t.hosts[rank]]-t.began) / 1e3, Duration: float64(e.Duration) / 1e3, Args: args,
		})
	}
}

// track picks a track on which e overlaps no other call, since viewers drop those
// that do. The numbers differ between ranks, as those of real threads would.
func (t *Trace) track(rank int, e control.Event) int {
	ends := t.tracks[rank]
	track := slices.IndexFunc(ends, func(end int64) bool { return end <= e.Start })
	if track < 0 && len(ends) < maxTracks {
		track = len(ends)
		ends = append(ends, 0)
	}
	track = max(track, 0)
	ends[track] = e.Start + int64(e.Duration)
	t.tracks[rank] = ends
	return 1 + rank + track*len(t.tracks)
}

func (t *Trace) write(e traceEvent) {
	if t.written {
		t.out.WriteByte(',')
	}
	t.written = true
	_ = t.encoder.Encode(e)
}

// Close completes the file, and reports the first error in writing it.
func (t *Trace) Close() error {
	t.out.WriteString("]}\n")
	return cmp.Or(t.out.Flush(), t.file.Close())
}
