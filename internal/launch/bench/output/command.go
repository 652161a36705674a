package output

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"time"
)

// UsageError is a mistake on the command line.
type UsageError struct{ error }

// Usagef makes a UsageError.
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// Parse reads flags wherever they stand, and returns the other words. For -h it
// prints usage and the flags that have a description, and returns flag.ErrHelp.
func Parse(flags *flag.FlagSet, args []string, usage string, stdout io.Writer) ([]string, error) {
	flags.SetOutput(io.Discard)
	var words []string
	for {
		err := flags.Parse(args)
		switch {
		case errors.Is(err, flag.ErrHelp):
			fmt.Fprint(stdout, usage)
			flags.VisitAll(func(f *flag.Flag) {
				if value, text := flag.UnquoteUsage(f); text != "" {
					fmt.Fprintf(stdout, "  %-17s %s\n", "-"+f.Name+" "+value, text)
				}
			})
			return nil, err
		case err != nil:
			return nil, UsageError{err}
		case flags.NArg() == 0:
			return words, nil
		}
		words, args = append(words, flags.Arg(0)), flags.Args()[1:]
	}
}

// Limits on the flags that both commands have.
const (
	maxBudget  = time.Hour
	maxRepeats = 10_000
)

// CheckEffort checks -time, and the flag that repeats the whole run.
func CheckEffort(budget time.Duration, repeatFlag string, repeats int) error {
	if budget < time.Microsecond || budget > maxBudget {
		return Usagef("-time %v: want 1µs to 1h", budget)
	}
	if repeats < 1 || repeats > maxRepeats {
		return Usagef("%s %d: want 1 to %d", repeatFlag, repeats, maxRepeats)
	}
	return nil
}
