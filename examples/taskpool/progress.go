package main

import (
	"fmt"
	"io"
	"time"
)

// A progress prints a line for the first task to end, for the last, and at most
// once a second between. They are whole lines, since launchers pass output on by line.
type progress struct {
	out          io.Writer
	done, total  int
	start, shown time.Time
}

func (p *progress) step(now time.Time) {
	p.done++
	if p.done < p.total && now.Sub(p.shown) < time.Second {
		return
	}
	p.shown = now
	left := now.Sub(p.start) / time.Duration(p.done) * time.Duration(p.total-p.done)
	fmt.Fprintf(p.out, "%d of %d done, about %v left\n", p.done, p.total, left.Round(time.Second))
}
