package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/launch"
	"github.com/shmcomm/shmcomm/internal/launch/hostfile"
)

type options struct {
	launch.Config
	dryRun bool
}

// A parser words a bad flag's error itself, since the flag package would bury the cause.
type parser struct {
	*flag.FlagSet
	err error
}

func parseFlags(args []string) (*options, error) {
	o := &options{Config: launch.Config{Rsh: []string{"ssh"}}}
	var hosts hostfile.List
	p := &parser{FlagSet: flag.NewFlagSet("shmrun", flag.ContinueOnError)}
	p.SetOutput(io.Discard)

	p.value(count(&o.Layout.Ranks, job.MaxRanks), "n", "np")
	p.value(count(&o.Layout.PerHost, job.MaxRanksPerHost), "ppn")
	p.value(hosts.Add, "H", "host", "hosts")
	for _, name := range []string{"hostfile", "machinefile", "f"} {
		p.Func(name, "", func(path string) error { return p.refuse(hosts.AddFile(path)) })
	}
	p.value(either(&o.Layout.ByNode, "slot", "node"), "map-by")
	p.value(either(&o.Bind, "none", "core"), "bind-to")
	p.value(o.export, "x")
	p.value(func(s string) (err error) { o.Rsh, err = splitCommand(s); return }, "rsh")
	p.value(func(s string) (err error) { o.Timeout, err = job.ParseTimeout(s); return }, "timeout")
	p.value(func(s string) (err error) { o.ProfileRanks, err = launch.ParseRankSet(s); return }, "profile-ranks")
	p.value(func(s string) (err error) { o.Network.Ports, err = job.ParsePorts(s); return }, "ports")
	p.StringVar(&o.Dir, "wdir", "", "")
	p.StringVar(&o.Iface, "iface", "", "")
	p.StringVar(&o.RemoteShmrun, "remote-shmrun", "", "")
	p.StringVar(&o.Trace, "trace", "", "")
	p.StringVar(&o.CPUProfile, "cpuprofile", "", "")
	p.StringVar(&o.MemProfile, "memprofile", "", "")
	p.BoolVar(&o.Network.Encrypt, "encrypt", false, "")
	p.BoolVar(&o.Simulate, "simulate", false, "")
	p.BoolVar(&o.dryRun, "dry-run", false, "")
	p.BoolVar(&o.TagOutput, "tag-output", false, "")
	p.BoolVar(&o.Stats, "stats", false, "")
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
	o.Hosts, o.Argv = hosts.Hosts, p.Args()
	switch {
	case len(o.Argv) == 0 && !o.dryRun:
		return nil, errors.New("no program to run (see shmrun -h)")
	case o.CPUProfile != "" && o.CPUProfile == o.MemProfile:
		return nil, errors.New("-cpuprofile and -memprofile need different prefixes")
	}
	return o, nil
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

func count(n *int, limit int) func(string) error {
	return func(text string) (err error) {
		*n, err = strconv.Atoi(text)
		if err != nil || *n < 1 || *n > limit {
			return fmt.Errorf("want a number of ranks from 1 to %d", limit)
		}
		return nil
	}
}

func either(isSecond *bool, first, second string) func(string) error {
	return func(text string) error {
		*isSecond = strings.EqualFold(text, second)
		if !*isSecond && !strings.EqualFold(text, first) {
			return fmt.Errorf("want %s or %s", first, second)
		}
		return nil
	}
}

// export reads -x. Job scripts often pass on variables that may be unset, so
// that is only worth a warning.
func (o *options) export(entry string) error {
	name, value, given := strings.Cut(entry, "=")
	if name == "" {
		return errors.New("want VAR or VAR=value")
	}
	if !given {
		value, given = os.LookupEnv(name)
		if !given {
			fmt.Fprintf(os.Stderr, "shmrun: -x %s: the variable is not set here\n", name)
			return nil
		}
	}
	o.Env = append(o.Env, name+"="+value)
	return nil
}

// splitCommand cuts a command at spaces that are outside quotes. Nothing is expanded.
func splitCommand(command string) ([]string, error) {
	var words []string
	var quote rune
	between := true
	for _, r := range command {
		if quote == 0 && (r == ' ' || r == '\t') {
			between = true
			continue
		}
		if between {
			words, between = append(words, ""), false
		}
		switch {
		case quote == 0 && (r == '"' || r == '\''):
			quote = r
		case r == quote:
			quote = 0
		default:
			words[len(words)-1] += string(r)
		}
	}
	if quote != 0 || len(words) == 0 {
		return nil, errors.New("want a command, with any quotes closed")
	}
	return words, nil
}
