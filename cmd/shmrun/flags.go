package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/launch"
	"github.com/shmcomm/shmcomm/internal/launch/hostfile"
	"github.com/shmcomm/shmcomm/internal/sys"
)

type options struct {
	launch.Config
	dryRun  bool
	encrypt bool // only if the flag is given
}

// A parser words a bad flag's error itself, since the flag package would bury the cause.
type parser struct {
	*flag.FlagSet
	err error
}

func newParser() *parser {
	p := &parser{FlagSet: flag.NewFlagSet("shmrun", flag.ContinueOnError)}
	p.SetOutput(io.Discard)
	return p
}

func parseFlags(args []string) (*options, error) {
	o := &options{Config: launch.Config{Grace: launch.DefaultGrace}}
	var first launch.Program
	p := newParser()
	p.programFlags(&first, &o.Config)
	p.placementFlags(o)
	p.runningFlags(o)
	p.Bool("oversubscribe", false, "")
	p.Bool("allow-run-as-root", false, "")
	for _, l := range lacking {
		for _, name := range l.flags {
			p.BoolFunc(name, "", func(string) error { return p.refuse(fmt.Errorf("there is no -%s: %s", name, l.advice)) })
		}
	}

	if err := p.Parse(args); err != nil {
		return nil, cmp.Or(p.err, fmt.Errorf("%w (see shmrun -h)", err))
	}
	if err := o.readPrograms(first, p.Args()); err != nil {
		return nil, err
	}
	if p.given("encrypt") {
		o.Env = append(o.Env, job.EnvEncrypt+"="+job.Switch(o.encrypt))
	}
	if o.Bind.CPUs > 0 && !p.given("bind-to") {
		o.Bind.To = sys.Core
	}
	switch {
	case o.CPUProfile != "" && o.CPUProfile == o.MemProfile:
		return nil, errors.New("-cpuprofile and -memprofile need different prefixes")
	case o.Layout.Order == hostfile.ByEntry && o.Layout.PerHost > 0:
		return nil, errors.New("-map-by seq gives each entry one rank, so it cannot go with -ppn")
	case o.Bind.CPUs > 0 && o.Bind.To != sys.Core:
		return nil, errors.New("-cpus-per-rank binds each rank to its own CPUs, so it can go only with -bind-to core")
	case o.Bind.To == sys.Core:
		o.Bind.CPUs = max(o.Bind.CPUs, 1)
	}
	return o, nil
}

// placementFlags say where the ranks run, and how those hosts are reached.
func (p *parser) placementFlags(o *options) {
	p.value(number(&o.Layout.PerHost, "ranks", 1, job.MaxRanksPerHost), "ppn")
	p.value(o.Hosts.Add, "H", "host", "hosts")
	for _, name := range []string{"hostfile", "machinefile", "f"} {
		p.Func(name, "", func(path string) error { return p.refuse(o.Hosts.AddFile(path)) })
	}
	p.value(choice(&o.Layout.Order, "slot, node or seq",
		map[string]hostfile.Order{"slot": hostfile.BySlot, "node": hostfile.ByNode, "seq": hostfile.ByEntry}), "map-by")
	p.value(choice(&o.Bind.To, "none, core, l3, numa or socket",
		map[string]sys.Domain{"none": "", "core": sys.Core, "l3": sys.L3, "numa": sys.NUMA, "socket": sys.Socket}), "bind-to")
	p.value(number(&o.Bind.CPUs, "CPUs", 1, math.MaxInt16), "cpus-per-rank")
	p.value(func(s string) (err error) { o.Rsh, err = splitCommand(s); return }, "rsh")
	p.value(func(s string) (err error) { o.Ports, err = job.ParsePorts(s); return }, "ports")
	p.StringVar(&o.Iface, "iface", "", "")
	p.StringVar(&o.RemoteShmrun, "remote-shmrun", "", "")
	p.BoolVar(&o.encrypt, "encrypt", true, "")
	p.BoolVar(&o.Simulate, "simulate", false, "")
	p.BoolVar(&o.dryRun, "dry-run", false, "")
}

// runningFlags say how the job is watched and how it ends.
func (p *parser) runningFlags(o *options) {
	p.value(func(s string) (err error) { o.Timeout, err = job.ParseTimeout(s); return }, "timeout")
	p.value(func(s string) (err error) { o.Stuck, err = job.ParseTimeout(s); return }, "stuck")
	p.value(func(s string) (err error) { o.Grace, err = job.ParseTimeout(s); return }, "grace")
	p.value(func(s string) (err error) { o.ProfileRanks, err = launch.ParseRankSet(s); return }, "profile-ranks")
	p.value(number(&o.Restarts, "restarts", 0, math.MaxInt32), "restarts")
	p.value(o.stdin, "stdin")
	p.value(o.forward, "forward")
	p.value(o.wrap, "wrap")
	p.value(o.output, "output")
	p.StringVar(&o.Trace, "trace", "", "")
	p.StringVar(&o.CPUProfile, "cpuprofile", "", "")
	p.StringVar(&o.MemProfile, "memprofile", "", "")
	p.BoolVar(&o.KeepGoing, "keep-going", false, "")
	p.BoolVar(&o.TagOutput, "tag-output", false, "")
	p.BoolVar(&o.Stats, "stats", false, "")
}

func (p *parser) given(name string) (found bool) {
	p.Visit(func(f *flag.Flag) { found = found || f.Name == name })
	return found
}

// value defines a flag that takes a value, under each of its names.
func (p *parser) value(set func(string) error, names ...string) {
	for _, name := range names {
		p.Func(name, "", func(text string) error {
			if err := set(text); err != nil {
				return p.refuse(fmt.Errorf("-%s %.80q: %w", name, text, err))
			}
			return nil
		})
	}
}

func (p *parser) refuse(err error) error {
	p.err = err
	return err
}
