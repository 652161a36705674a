package promises

import (
	"errors"
	"fmt"
	"strings"
)

// A failed check panics, which ends the job whether ranks are goroutines or processes.
func check(holds bool, format string, args ...any) {
	if !holds {
		panic(fmt.Sprintf(format, args...))
	}
}

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	ok(err)
	return v
}

// fails requires an error of that kind, with each of texts in its message.
func fails(err, kind error, texts ...string) {
	check(errors.Is(err, kind), "got the error %v, want one that is %q", err, kind)
	for _, text := range texts {
		check(strings.Contains(err.Error(), text), "%q does not mention %q", err, text)
	}
}

// background runs f on a goroutine, and returns a function that waits for its result.
func background(f func() error) func() error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return func() error { return <-result }
}
