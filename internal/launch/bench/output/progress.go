package output

import (
	"fmt"
	"io"
	"os"
)

// Progress shows how far a run has got, beside whatever else is written to it.
// A terminal gets one line that changes; a log gets a line for each stage.
type Progress struct {
	w        io.Writer
	terminal bool
	stage    string
}

// NewProgress writes to w, which is usually standard error.
func NewProgress(w io.Writer) *Progress {
	p := &Progress{w: w}
	if f, ok := w.(*os.File); ok {
		info, err := f.Stat()
		p.terminal = err == nil && info.Mode()&os.ModeCharDevice != 0
	}
	return p
}

// Show reports the current stage, and the step within it.
func (p *Progress) Show(stage, step string) {
	p.Clear()
	if p.terminal {
		fmt.Fprintf(p.w, "%s: %s", stage, step)
	} else if stage != p.stage {
		fmt.Fprintln(p.w, stage)
	}
	p.stage = stage
}

// Clear takes the changing line off a terminal.
func (p *Progress) Clear() {
	if p.terminal {
		fmt.Fprint(p.w, "\r\x1b[K")
	}
}

// Write passes other text through, clear of the changing line.
func (p *Progress) Write(text []byte) (int, error) {
	p.Clear()
	return p.w.Write(text)
}
