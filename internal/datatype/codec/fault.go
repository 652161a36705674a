package codec

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

var (
	errCycle   = errors.New("the value contains a cycle")
	errTooDeep = fmt.Errorf("nested deeper than the limit of %d levels", maxDepth)
	errTooBig  = fmt.Errorf("larger than the limit of %d GiB", MaxSize>>30)
	errDamaged = errors.New("the data is cut short or is of another type")
)

// A fault is an error on its way out of a walk, gathering the path to its cause.
// Its methods pass nil through.
type fault struct {
	cause error
	steps []string // innermost first
}

func fail(cause error) *fault {
	if cause == nil {
		return nil
	}
	return &fault{cause: cause}
}

// at records that the fault lies within step, such as ".Name" or "[3]".
func (f *fault) at(step string) *fault {
	if f != nil {
		f.steps = append(f.steps, step)
	}
	return f
}

func (f *fault) atIndex(i int) *fault { return f.at(fmt.Sprintf("[%d]", i)) }

// atKey prints only keys that cannot lead back into a cycle.
func (f *fault) atKey(key reflect.Value) *fault {
	switch {
	case key.Kind() == reflect.String:
		return f.at(fmt.Sprintf("[%.40q]", key))
	case isPlain(key.Type()):
		return f.at(fmt.Sprintf("[%v]", key))
	}
	return f.at("[…]")
}

// in returns the finished error for a fault met within a value of type root.
func (f *fault) in(verb string, root reflect.Type) error {
	if len(f.steps) == 0 {
		return fmt.Errorf("cannot %s %v: %w", verb, root, f.cause)
	}
	const shown = 8 // at each end of a long path
	steps := f.steps
	if len(steps) > 2*shown {
		steps = slices.Concat(steps[:shown], []string{" … "}, steps[len(steps)-shown:])
	}
	slices.Reverse(steps)
	return fmt.Errorf("cannot %s %v: at %s: %w", verb, root, strings.Join(steps, ""), f.cause)
}
