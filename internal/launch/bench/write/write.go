// Package write is "shmrun bench write": it times grid's WriteFile beside a plain
// synced write of as many bytes, and measures the memory that WriteFile takes.
package write

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"

	"github.com/shmcomm/shmcomm/internal/launch/bench/child"
	"github.com/shmcomm/shmcomm/internal/launch/bench/output"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

const usage = `usage: shmrun bench write [flags]

Times WriteFile of a cube of float64s beside one process's synced write of as many bytes.

`

// RankMode is the word after "shmrun bench" that makes the process one of this command's ranks.
const RankMode = "write-rank"

const (
	cellSize  = 8
	maxRounds = 1000
)

// task is what the driver asks of the ranks, as JSON in one argument.
type task struct {
	Edge, Rounds int
	Dir          string
}

func (t task) bytes() int { return t.Edge * t.Edge * t.Edge * cellSize }

// report is what rank 0 prints. Times are nanoseconds, one a round.
type report struct {
	Machine     output.Machine `json:"machine"`
	Ranks       []int          `json:"ranks"` // along each axis
	Bytes       int            `json:"bytes"`
	Field       []float64      `json:"writefile_ns"`
	Plain       []float64      `json:"plain_ns"`
	Ratio       float64        `json:"ratio"`              // of the medians
	ExtraMemory int            `json:"extra_memory_bytes"` // of the rank that took most
}

var formats = []output.Format[*report]{
	{Name: "table", Extension: ".txt", Write: writeTable},
	{Name: "json", Extension: ".json", Write: output.WriteJSON[*report]},
}

func writeTable(w *bytes.Buffer, r *report) {
	fmt.Fprintf(w, "%v\n\n%s from %d × %d × %d ranks\n", r.Machine, spec.FormatSize(r.Bytes), r.Ranks[0], r.Ranks[1], r.Ranks[2])
	line := func(name string, times []float64) []string {
		return []string{name, spec.FormatTime(spec.Median(times)), spec.FormatTime(spec.Quantile(times, 0)), spec.FormatTime(spec.Quantile(times, 1))}
	}
	output.Table{{"write", "median", "least", "most"}, line("WriteFile", r.Field), line("plain", r.Plain)}.WriteText(w)
	fmt.Fprintf(w, "\nWriteFile took %.2f times as long, and at most %.1f MiB more memory on a rank.\n", r.Ratio, float64(r.ExtraMemory)/spec.MiB)
}

// Run is the whole command. shmrun is the path of the launcher's binary.
func Run(ctx context.Context, shmrun string, args []string, stdout io.Writer, progress *output.Progress) error {
	size := spec.GiB
	flags := flag.NewFlagSet("write", flag.ContinueOnError)
	flags.Func("size", "write the cube nearest to this `size` (default 1G)", func(text string) (err error) {
		size, err = spec.ParseSize(text)
		return err
	})
	ranks := flags.Int("n", 2, "use `n` ranks (default 2)")
	rounds := flags.Int("rounds", 5, "write each file `n` times (default 5)")
	parent := flags.String("dir", ".", "write under this `folder`, and leave nothing there (default .)")
	results := output.Flags(flags, formats)
	words, err := output.Parse(flags, args, usage, stdout)
	switch {
	case err != nil:
		return err
	case len(words) > 0:
		return output.Usagef("write takes only flags, not %q", words[0])
	case size < cellSize:
		return output.Usagef("-size %d: want at least %d", size, cellSize)
	case *ranks < 1:
		return output.Usagef("-n %d: want at least 1", *ranks)
	case *rounds < 1 || *rounds > maxRounds:
		return output.Usagef("-rounds %d: want 1 to %d", *rounds, maxRounds)
	}

	dir, err := os.MkdirTemp(filepath.Clean(*parent), "shmcomm-write-")
	if err != nil {
		return fmt.Errorf("-dir: %w", err)
	}
	defer os.RemoveAll(dir)
	t := task{Edge: int(math.Round(math.Cbrt(float64(size) / cellSize))), Rounds: *rounds, Dir: dir}
	progress.Show("write", spec.FormatSize(t.bytes()))
	r, err := t.launch(ctx, shmrun, *ranks)
	if err != nil {
		return err
	}
	progress.Clear()
	return results.Write(stdout, r)
}

func (t task) launch(ctx context.Context, shmrun string, ranks int) (*report, error) {
	arg, err := json.Marshal(t)
	if err != nil {
		return nil, err
	}
	printed, err := child.Output(ctx, nil, shmrun, "-n", strconv.Itoa(ranks), shmrun, "bench", RankMode, string(arg))
	if err != nil {
		return nil, err
	}
	r := new(report)
	return r, json.Unmarshal([]byte(printed), r)
}
