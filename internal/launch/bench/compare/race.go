package compare

import (
	"context"
	"fmt"

	"github.com/shmcomm/shmcomm/internal/launch/bench/floor"
	"github.com/shmcomm/shmcomm/internal/launch/bench/output"
)

// maxExtraRounds limits the rounds for rows whose samples fell in different states.
const maxExtraRounds = 10

// race is a comparison under way.
type race struct {
	*options
	contenders []contender
	cpus       []int // for crowded settings
	progress   *output.Progress
	result     *report
}

// run makes the rounds, and then more of only the rows that still have no line.
func (r *race) run(ctx context.Context) error {
	for round := range r.rounds {
		line, err := floor.CacheLine(r.budget / 3)
		if err != nil {
			return err
		}
		r.result.cacheLine = append(r.result.cacheLine, line.Median)
		for _, s := range r.settings {
			if earlier, due := s.turn(round, r.rounds); due {
				if err := r.launchAll(ctx, s, earlier, fmt.Sprintf("round %d of %d", round+1, r.rounds)); err != nil {
					return err
				}
			}
		}
	}
	r.result.judge()
	for extra := 0; extra < maxExtraRounds && len(r.result.unsettled()) > 0; extra++ {
		for _, s := range only(r.settings, r.result.unsettled()) {
			if err := r.launchAll(ctx, s, r.rounds+extra, fmt.Sprintf("extra round %d", extra+1)); err != nil {
				return err
			}
		}
		r.result.judge()
	}
	return nil
}

// launchAll launches each of a setting's entrants, which have all run so often before.
func (r *race) launchAll(ctx context.Context, s setting, earlier int, stage string) error {
	for _, e := range inTurn(s.entrants(r.contenders, r.cpus), earlier) {
		r.progress.Show(stage, s.name+", "+e.name)
		samples, err := s.run(ctx, e, r.budget)
		if err != nil {
			return fmt.Errorf("%s, %s: %w", e.name, s.title, err)
		}
		r.result.add(s, e.name, samples)
	}
	return nil
}

// turn says whether s is launched in a round, and how often it was before. Its
// launches are spread evenly over the rounds, and begin with the first.
func (s setting) turn(round, rounds int) (earlier int, due bool) {
	launches := rounds
	if s.slow {
		launches = min(rounds, max(minSamples, (rounds+2)/3))
	}
	before := func(round int) int { return (round*launches + rounds - 1) / rounds }
	return before(round), before(round+1) > before(round)
}
