package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/launch"
)

// programFlags defines the flags that each program may have. A program's part of
// the command line starts at its -n, so what comes before that is the whole job's.
func (p *parser) programFlags(program *launch.Program, whole *launch.Config) {
	p.value(number(&program.Ranks, "ranks", 1, job.MaxRanks), "n", "np")
	p.value(func(entry string) error {
		if program.Ranks == 0 {
			return export(&whole.Env, entry)
		}
		return export(&program.Env, entry)
	}, "x")
	p.value(func(dir string) error {
		if program.Ranks == 0 {
			whole.Dir = dir
		} else {
			program.Dir = dir
		}
		return nil
	}, "wdir")
}

// readPrograms takes the first program's flags, and the command line from its name on.
func (o *options) readPrograms(program launch.Program, args []string) error {
	for {
		program.Argv, args = cutProgram(args)
		alone := args == nil && len(o.Programs) == 0
		switch {
		case len(program.Argv) == 0 && !(alone && o.dryRun):
			return errors.New("no program to run (see shmrun -h)")
		case alone: // its variables are the job's, and so shmrun heeds them too
			o.Env, program.Env = append(o.Env, program.Env...), nil
		case program.Ranks == 0:
			return fmt.Errorf("%.60q has no -n: in a job of several programs, each needs one", program.Argv[0])
		}
		o.Programs = append(o.Programs, program)
		o.Layout.Ranks += program.Ranks
		if args == nil {
			return nil
		}

		program = launch.Program{}
		p := newParser()
		p.programFlags(&program, &o.Config)
		if err := p.Parse(args); err != nil {
			return cmp.Or(p.err, fmt.Errorf(`%w: after ":" come only -n, -x and -wdir; other flags go before the first program`, err))
		}
		args = p.Args()
	}
}

var ranksFlag = regexp.MustCompile(`^--?np?(=|$)`)

// cutProgram cuts args at the first ":" that -n follows. Any other is an argument.
func cutProgram(args []string) (argv, rest []string) {
	for i := 0; i+1 < len(args); i++ {
		if args[i] == ":" && ranksFlag.MatchString(args[i+1]) {
			return args[:i], args[i+1:]
		}
	}
	return args, nil
}
