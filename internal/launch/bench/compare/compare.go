// Package compare is "shmrun bench compare": it runs the same cases on this
// library and, through a C twin, on Open MPI, MPICH and Intel MPI, in alternation.
package compare

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/launch/bench/output"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
	"github.com/shmcomm/shmcomm/internal/sys"
)

const usage = `usage: shmrun bench compare [flags] [pattern ...]

Times this library beside Open MPI, MPICH and Intel MPI, at sizes drawn from a seed. Patterns
are regular expressions that pick rows by name; with none, every row runs, which takes minutes.

  shmrun bench compare -o rows.csv ^bound/
  shmrun bench compare -seed 7 ^crowded /barrier
  shmrun bench compare -sizes 8:16M ^bound/i?allreduce/
  shmrun bench compare -H a,b,c,d,e,f ^2x4/

`

// noPeers is the -peers that measures this library alone.
const noPeers = "none"

type options struct {
	seed     uint64
	rounds   int
	budget   time.Duration
	prefixes []string
	peers    *regexp.Regexp
	list     bool
	settings []setting // with only the chosen rows
	results  *output.Destinations[*report]
}

func parse(args []string, stdout io.Writer) (*options, error) {
	o := &options{peers: regexp.MustCompile("")}
	flags := flag.NewFlagSet("compare", flag.ContinueOnError)
	flags.Uint64Var(&o.seed, "seed", rand.Uint64N(1e6), "draw the sizes from this `number`, to repeat a run (default: a new one)")
	var sizes []int
	flags.Func("sizes", "draw none, and give every call this `list` of sizes, such as 100,1K:64K", func(list string) (err error) {
		sizes, err = spec.ParseSizes(list)
		return err
	})
	flags.IntVar(&o.rounds, "rounds", 7, "launch each contender `n` times, or a third as often where that is slow (default 7)")
	flags.DurationVar(&o.budget, "time", 10*time.Millisecond, "time each row for this `long` in each round (default 10ms)")
	flags.BoolVar(&o.list, "list", false, "print the rows and the command lines, and measure nothing")
	flags.Func("mpi", "use the MPI installed under `prefix`; may be repeated (default: those on PATH)", func(prefix string) error {
		o.prefixes = append(o.prefixes, prefix)
		return nil
	})
	flags.Func("peers", "run only the peers whose names match `pattern`, or "+noPeers, func(pattern string) (err error) {
		o.peers, err = regexp.Compile(pattern)
		return err
	})
	var hosts []string
	flags.Func("H", "run the rows across hosts instead, on a `list` of 2 or 6 that ssh reaches", func(list string) (err error) {
		hosts, err = parseHosts(list)
		return err
	})
	oneMachine := flags.Bool("one-machine", false, "those hosts share this machine's CPUs, so tell the ranks that")
	network, err := job.ReadNetwork(os.Getenv)
	if err != nil {
		return nil, output.Usagef("%w", err)
	}
	encrypt := flags.Bool("encrypt", network.Encrypt, "our ranks use TLS between hosts, which no MPI does; -encrypt=false compares like with like")
	o.results = output.Flags(flags, formats)
	patterns, err := output.Parse(flags, args, usage, stdout)
	if err != nil {
		return nil, err
	}
	settings := slices.Clone(localSettings)
	if hosts != nil {
		settings = settingsOn(hosts, *oneMachine)
	} else if *oneMachine {
		return nil, output.Usagef("-one-machine needs -H")
	}
	for i, s := range settings {
		settings[i].encrypt = *encrypt && s.networked()
		if settings[i].rows, err = s.makeRows(o.seed, sizes); err != nil {
			return nil, err
		}
	}
	o.settings, err = choose(settings, patterns)
	if err != nil {
		return nil, err
	}
	for _, s := range o.settings {
		if err := s.checkRows(); err != nil {
			return nil, output.Usagef("%w; give fewer -sizes, or a pattern", err)
		}
	}
	return o, output.CheckEffort(o.budget, "-rounds", o.rounds)
}

// choose keeps the rows that any pattern matches.
func choose(settings []setting, patterns []string) ([]setting, error) {
	if len(patterns) == 0 {
		return settings, nil
	}
	picked := map[string]bool{}
	for _, text := range patterns {
		pattern, err := regexp.Compile("(?i)" + text)
		if err != nil {
			return nil, output.Usagef("%w", err)
		}
		matched := false
		for _, s := range settings {
			for _, r := range s.rows {
				if pattern.MatchString(s.rowName(r)) {
					picked[s.rowName(r)], matched = true, true
				}
			}
		}
		if !matched {
			return nil, output.Usagef("no row matches %q; -list prints their names", text)
		}
	}
	return only(settings, picked), nil
}

// only returns the settings with just the named rows.
func only(settings []setting, names map[string]bool) []setting {
	var chosen []setting
	for _, s := range settings {
		s.rows = slices.DeleteFunc(slices.Clone(s.rows), func(r row) bool { return !names[s.rowName(r)] })
		if len(s.rows) > 0 {
			chosen = append(chosen, s)
		}
	}
	return chosen
}

// Run is the whole command. shmrun is the path of the launcher's binary.
func Run(ctx context.Context, shmrun string, args []string, stdout io.Writer, progress *output.Progress) error {
	o, err := parse(args, stdout)
	if err != nil {
		return err
	}
	allowed := sys.AllowedCPUs()
	if len(allowed) < crowdedCPUs {
		return errors.New("the comparison needs Linux and two CPUs")
	}
	dir, err := os.MkdirTemp("", "shmcomm-twin-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	contenders := []contender{ours(shmrun)}
	if o.peers.String() != noPeers && slices.ContainsFunc(o.settings, func(s setting) bool { return !s.againstSelf }) {
		peers, err := findPeers(ctx, o.prefixes, o.peers, dir, progress)
		if err != nil {
			return err
		}
		if s := o.settings[0]; s.hosts != nil && len(s.entrants(peers, nil)) == 0 {
			return errors.New("across hosts the only peer is Open MPI, as -flat and -han: give one with -mpi, or -peers " + noPeers)
		}
		contenders = append(contenders, peers...)
	}
	contenders = append(contenders, oursBound(shmrun))
	if o.list {
		o.print(stdout, contenders)
		return nil
	}

	fmt.Fprintf(progress, "seed %d\n", o.seed) // now, in case a contender fails
	race := &race{o, contenders, allowed[:crowdedCPUs], progress, newReport(o.seed, o.rounds, contenders)}
	if err := race.run(ctx); err != nil {
		return err
	}
	progress.Clear()
	return o.results.Write(stdout, race.result)
}

func (o *options) print(stdout io.Writer, contenders []contender) {
	fmt.Fprintf(stdout, "# seed %d\n", o.seed)
	for _, s := range o.settings {
		fmt.Fprintf(stdout, "# %s\n", s.qualify(s.title))
		for _, e := range s.entrants(contenders, nil) {
			fmt.Fprintf(stdout, "#   %s: %s\n", e.name, strings.Join(slices.Concat(e.job.Env, e.job.Args), " "))
		}
		for _, r := range s.rows {
			fmt.Fprintln(stdout, s.rowName(r))
		}
	}
}
