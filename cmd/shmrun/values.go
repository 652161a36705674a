package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/shmcomm/shmcomm/internal/launch"
)

// number reads a count of things.
func number(n *int, things string, least, most int) func(string) error {
	return func(text string) (err error) {
		*n, err = strconv.Atoi(text)
		if err != nil || *n < least || *n > most {
			return fmt.Errorf("want a number of %s from %d to %d", things, least, most)
		}
		return nil
	}
}

// choice reads one of some words, in any case. want lists them.
func choice[T any](v *T, want string, words map[string]T) func(string) error {
	return func(text string) error {
		meaning, known := words[strings.ToLower(text)]
		if !known {
			return errors.New("want " + want)
		}
		*v = meaning
		return nil
	}
}

// stdin reads -stdin.
func (o *options) stdin(text string) error {
	if o.NoStdin, o.StdinRank = strings.EqualFold(text, "none"), 0; o.NoStdin {
		return nil
	}
	rank, err := strconv.Atoi(text)
	if err != nil || rank < 0 {
		return errors.New("want none, or a rank")
	}
	o.StdinRank = rank
	return nil
}

// export reads -x. Job scripts often pass on variables that may be unset, so
// that is only worth a warning.
func export(env *[]string, entry string) error {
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
	*env = append(*env, name+"="+value)
	return nil
}

// forwardable are the signals that shmrun can do without.
var forwardable = []string{"USR1", "USR2", "HUP", "QUIT", "ALRM", "XCPU", "WINCH"}

// forward reads "USR1", or a list such as "sigusr1,HUP".
func (o *options) forward(list string) error {
	for name := range strings.SplitSeq(strings.ToUpper(list), ",") {
		name = strings.TrimPrefix(strings.TrimSpace(name), "SIG")
		if name == "INT" || name == "TERM" {
			return fmt.Errorf("SIG%s is always passed on, and ends the job; -grace gives the ranks longer", name)
		}
		if !slices.Contains(forwardable, name) {
			return errors.New("want one of " + strings.Join(forwardable, ", "))
		}
		o.Forward = append(o.Forward, "SIG"+name)
	}
	return nil
}

// wrap reads "1,3=COMMAND".
func (o *options) wrap(text string) error {
	list, command, found := strings.Cut(text, "=")
	ranks, err := launch.ParseRankSet(strings.TrimSpace(list))
	if !found || err != nil {
		return errors.New("want ranks and a command, as in '1,3=strace -f' or 'all=nice'")
	}
	argv, err := splitCommand(command)
	o.Wrappers = append(o.Wrappers, launch.Wrapper{Ranks: ranks, Argv: argv})
	return err
}

func (o *options) output(dir string) error {
	if dir == "" {
		return errors.New("want a directory")
	}
	o.OutputDir = dir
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
