// Package output merges what the ranks print without mixing their lines.
//
// Whole lines pass at once. An unfinished one, such as a prompt, shows after a
// short delay, and other ranks' lines then wait a while for its end. A newline
// is added only to keep two streams apart, so the bytes of a lone writer arrive
// unchanged.
package output

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/shmcomm/shmcomm/internal/launch/wire"
)

// A Printer writes in the background: no method waits for a slow reader.
type Printer struct {
	queue  wire.Queue // only functions on this queue may use the fields below failed
	failed chan error

	tagged  bool
	copies  *Copies
	files   [2]io.Writer // standard output, standard error
	screens [2]*screen   // the same one twice if both lead to one place
	streams map[source]*stream

	started time.Time
	writing time.Duration
	timer   *time.Timer
}

type source struct{ rank, file int }

// New returns a Printer. With tagged, each line starts with its rank. copies may be nil.
func New(stdout, stderr *os.File, tagged bool, copies *Copies) *Printer {
	p := &Printer{
		failed:  make(chan error, 1),
		tagged:  tagged,
		copies:  copies,
		screens: [2]*screen{{}, {}},
		streams: map[source]*stream{},
		started: time.Now(),
	}
	p.files = [2]io.Writer{timedWriter{p, stdout}, timedWriter{p, stderr}}
	a, _ := stdout.Stat()
	if b, _ := stderr.Stat(); os.SameFile(a, b) {
		p.screens[1] = p.screens[0]
	}
	p.timer = time.AfterFunc(never, func() { p.queue.Do(func() { p.advance(false) }) })
	return p
}

// Print takes more of a rank's output; no data means that the stream has ended.
// It calls taken once it is ready for more.
func (p *Printer) Print(rank int, stderr bool, data []byte, taken func()) {
	from := source{rank: rank}
	if stderr {
		from.file = 1
	}
	p.queue.Do(func() {
		p.report(p.copies.write(from, data))
		st := p.streams[from]
		if st == nil {
			st = &stream{to: p.files[from.file]}
			if p.tagged {
				st.tag = fmt.Sprintf("[%d] ", rank)
			}
			p.streams[from] = st
		}
		p.screens[from.file].add(st, data, p.now())
		p.advance(false)
		taken()
	})
}

// Say writes the launcher's own lines to standard error.
func (p *Printer) Say(text string) {
	p.queue.Do(func() {
		p.screens[1].endLine()
		_, _ = io.WriteString(p.files[1], text)
		p.advance(false)
	})
}

// Close writes all that was kept back, then last, if there is any, to standard
// error. The channel is closed when that is done. With followed, another Printer
// comes after this one, and must not find a line unfinished.
func (p *Printer) Close(last string, followed bool) <-chan struct{} {
	p.queue.Do(func() {
		p.report(p.copies.flush())
		p.advance(true)
		if p.tagged || followed {
			p.screens[0].endLine()
			p.screens[1].endLine()
		}
	})
	if last != "" {
		p.Say(last)
	}
	return p.queue.Drained()
}

// Failed delivers an error from writing.
func (p *Printer) Failed() <-chan error { return p.failed }

func (p *Printer) report(err error) {
	if err != nil {
		select {
		case p.failed <- err:
		default:
		}
	}
}

func (p *Printer) advance(force bool) {
	next := min(p.screens[0].advance(p.now(), force), p.screens[1].advance(p.now(), force))
	if next == never {
		p.timer.Stop()
	} else {
		p.timer.Reset(next - p.now())
	}
}

// now is a clock that stops during a write, so that a slow reader does not make
// held lines time out.
func (p *Printer) now() time.Duration { return time.Since(p.started) - p.writing }

type timedWriter struct {
	printer *Printer
	file    *os.File
}

func (w timedWriter) Write(data []byte) (int, error) {
	began := time.Now()
	n, err := w.file.Write(data)
	w.printer.writing += time.Since(began)
	w.printer.report(err)
	return n, err
}
