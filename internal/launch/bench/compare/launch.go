package compare

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/shmcomm/shmcomm/internal/launch/bench/child"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

// minFigure keeps ratios finite where a call is too quick for the clock.
const minFigure = 0.1

// run launches e once, and returns a sample for each row.
func (s setting) run(ctx context.Context, e entrant, budget time.Duration) (samples []sample, err error) {
	var cases []spec.Case
	limit := 2 * time.Minute // it only catches a hang
	for _, r := range s.rows {
		if c := s.method(r); !s.wholeLaunch {
			c.Budget = budget * s.patience
			cases = append(cases, c)
			limit += 10 * c.Budget
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("still running after %v", limit))
	defer cancel()

	j := e.job
	if s.timesLine() {
		path, err := child.LineFile()
		if err != nil {
			return nil, err
		}
		defer os.Remove(path)
		j.Args = append(slices.Clone(j.Args), spec.LineFlag+path)
	}
	launch := func() error {
		var chatter bytes.Buffer
		outcome, err := j.Run(ctx, cases, &chatter, func(int) {})
		if err != nil {
			return fmt.Errorf("%w\n%s", err, bytes.TrimSpace(chatter.Bytes()))
		}
		if s.wholeLaunch {
			samples = []sample{{figure: float64(outcome.Elapsed)}}
		}
		for _, t := range outcome.Timings {
			samples = append(samples, sample{max(s.figure(t), minFigure), t.LineBefore, t.LineAfter})
		}
		return nil
	}
	if s.busy {
		err = child.WhileBusy(ctx, j.CPUs, launch)
	} else {
		err = launch()
	}
	return samples, err
}
