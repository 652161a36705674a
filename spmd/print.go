package spmd

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
)

// A Printer prints the ranks' text in rank order. Rank 0 does all the writing,
// because no launcher keeps order between the outputs of separate processes.
// The zero Printer writes to standard output without labels.
type Printer struct {
	Out   io.Writer // used on rank 0 only, and flushed if it has a Flush method; nil means os.Stdout
	Label bool      // start each line with the rank that it came from: "rank 3: "
}

// Printf prints every rank's text to standard output. See [Printer.Printf].
func Printf(ctx context.Context, c *comm.Comm, format string, args ...any) error {
	return Printer{}.Printf(ctx, c, format, args...)
}

// PrintfFrom prints one rank's text to standard output. See [Printer.PrintfFrom].
func PrintfFrom(ctx context.Context, c *comm.Comm, rank int, format string, args ...any) error {
	return Printer{}.PrintfFrom(ctx, c, rank, format, args...)
}

// Printf prints every rank's text, rank 0's first. Text that is not empty gets a
// final newline if it lacks one. No rank returns before all has been written, and
// a failed write is a [*Failure] on all of them.
func (p Printer) Printf(ctx context.Context, c *comm.Comm, format string, args ...any) error {
	return p.print(printfHelper.Within(ctx), c, fmt.Sprintf(format, args...), nil)
}

// PrintfFrom is like Printf, but prints only the text of the given rank. All
// ranks call it, which keeps it in order with their other printing.
func (p Printer) PrintfFrom(ctx context.Context, c *comm.Comm, rank int, format string, args ...any) error {
	ctx = printfFromHelper.Within(ctx)
	switch {
	case rank < 0 || rank >= c.Size():
		return p.print(ctx, c, "", fmt.Errorf("spmd.PrintfFrom: %w: there is no rank %d among %d", comm.ErrInvalid, rank, c.Size()))
	case rank != c.Rank():
		return p.print(ctx, c, "", nil)
	}
	return p.Printf(ctx, c, format, args...)
}

// print takes part even when this rank has a failure, so that no peer is left waiting.
func (p Printer) print(ctx context.Context, c *comm.Comm, text string, failure error) error {
	var lines strings.Builder
	for line := range strings.Lines(text) {
		if p.Label {
			fmt.Fprintf(&lines, "rank %d: ", c.Rank())
		}
		fmt.Fprintln(&lines, strings.TrimSuffix(line, "\n"))
	}
	texts, err := coll.GatherValue(ctx, c, lines.String(), 0)
	if err != nil {
		return err
	}
	if c.Rank() == 0 && failure == nil {
		failure = p.write(strings.Join(texts, ""))
	}
	return Agree(ctx, c, failure)
}

func (p Printer) write(text string) error {
	out := p.Out
	if out == nil {
		out = os.Stdout
	}
	if _, err := io.WriteString(out, text); err != nil {
		return err
	}
	if buffered, ok := out.(interface{ Flush() error }); ok {
		return buffered.Flush()
	}
	return nil
}
