package codec

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type stepError struct {
	Step   int
	Detail any
}

func (e *stepError) Error() string { return fmt.Sprint("step ", e.Step) }

func TestAnErrorKeepsItsTextAndSentinels(t *testing.T) {
	_, missing := os.Open(filepath.Join(t.TempDir(), "missing"))
	errs := []error{errors.New(""), errors.New("EOF"), missing, errors.Join(io.EOF, missing), &stepError{Detail: func() {}}}
	for _, sentinel := range sentinels {
		if got := trip(t, sentinel); got != sentinel {
			t.Errorf("%v came back as a %T", sentinel, got)
		}
		errs = append(errs, fmt.Errorf("reading: %w", sentinel))
	}
	for _, sent := range errs {
		for _, got := range []error{trip(t, trip(t, sent)), trip[any](t, sent).(error), trip[any](t, []error{sent}).([]error)[0]} {
			if got.Error() != sent.Error() {
				t.Errorf("%q came back as %q", sent, got)
			}
			for _, sentinel := range sentinels {
				if errors.Is(got, sentinel) != errors.Is(sent, sentinel) {
					t.Errorf("%q changed in being %q", sent, sentinel)
				}
			}
		}
	}
	if got := trip[error](t, (*fs.PathError)(nil)); got == nil || got.Error() != "<nil>" {
		t.Errorf("a nil pointer came back as %#v", got)
	}
	// No stand-in has the further methods.
	refused[net.Error](t, &net.AddrError{}, "comm.Register[net.AddrError]()")
}

func TestARegisteredErrorArrivesAsItself(t *testing.T) {
	register[*stepError](t)
	survives(t, []error{&stepError{1, &stepError{2, io.EOF}}, (*stepError)(nil)})
	sent := fmt.Errorf("outer: %w", errors.Join(io.EOF, &stepError{Step: 3}))
	got := trip(t, trip(t, sent))
	if step, ok := errors.AsType[*stepError](got); !ok || step.Step != 3 || !errors.Is(got, io.EOF) || got.Error() != sent.Error() {
		t.Errorf("got %#v", got)
	}
}

func TestARegisteredErrorThatCannotTravelSaysWhy(t *testing.T) {
	check := func(data []byte, why string) {
		t.Helper()
		got, err := Decode[[]any](data)
		if err != nil {
			t.Fatal(err)
		}
		if text := got[0].(error).Error(); !strings.HasPrefix(text, "step 1 (") || !strings.Contains(text, why) || got[1] != "next" {
			t.Errorf("got %q, want %q in it", got, why)
		}
	}
	register[*stepError](t)
	registerCodec(t, func(o *opaque) ([]byte, error) {
		if o.text == "marshal" {
			panic("no way out")
		}
		return nil, nil
	}, func([]byte) (*opaque, error) { panic("no way in") })
	cycle := &stepError{Step: 1}
	cycle.Detail = []error{cycle, cycle}
	for why, err := range map[string]*stepError{
		"comm.Register[codec.named]": {1, named{}},
		"cycle":                      cycle,
		"no way out":                 {1, &opaque{"marshal"}},
		"no way in":                  {1, &opaque{}},
	} {
		check(encoded(t, []any{err, "next"}), why)
	}
	data := encoded(t, []any{&stepError{Step: 1}, "next"})
	forgetRegistry()
	check(data, "codec.stepError is not registered on this rank")
}
