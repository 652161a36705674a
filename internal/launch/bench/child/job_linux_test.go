package child

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
	"github.com/shmcomm/shmcomm/internal/sys"
)

var oneCase = []spec.Case{{Op: "barrier", Budget: 1}}

func script(text string) Job { return Job{Args: []string{"sh", "-c", text, "sh"}, Ranks: 2} }

func TestTimingsAreToldFromOtherOutput(t *testing.T) {
	j := script(`echo '{"ranks":2}'; echo "got $1" >&2; printf '[0] {"calls":3,"median_ns":5}\r\n'; printf bye`)
	var chatter strings.Builder
	got, err := j.Run(t.Context(), oneCase, &chatter, func(int) {})
	if err != nil || len(got.Timings) != 1 || !reflect.DeepEqual(got.Timings[0], spec.Timing{Calls: 3, Median: 5}) {
		t.Errorf("got %+v, %v", got, err)
	}
	if want := "got barrier,0,1,+\nbye"; chatter.String() != want {
		t.Errorf("other output is %q, want %q", chatter.String(), want)
	}
}

func TestIncompleteJobsAreErrors(t *testing.T) {
	for text, cause := range map[string]string{
		`echo '{"ranks":2}'; echo '{"calls":1}'; exit 3`: "exit status 3",
		`echo '{"ranks":1}'; echo '{"calls":1}'`:         "job of 1 ranks, not 2",
		`echo '{"ranks":2}'`:                             "0 timings, not 1",
	} {
		if _, err := script(text).Run(t.Context(), oneCase, io.Discard, func(int) {}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %v; want %q", text, err, cause)
		}
	}
}

func TestCancellingEndsTheJob(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := script(`echo '{"ranks":2}'; exec sleep 3600`).Run(ctx, oneCase, io.Discard, func(int) { cancel() })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestJobStaysOnItsCPUs(t *testing.T) {
	j := script(`echo '{"ranks":2}'; grep Cpus_allowed_list /proc/self/status`)
	j.CPUs = sys.AllowedCPUs()[:1]
	var chatter strings.Builder
	err := WhileBusy(t.Context(), j.CPUs, func() error {
		_, err := j.Run(t.Context(), nil, &chatter, nil)
		return err
	})
	if want := fmt.Sprintf("Cpus_allowed_list:\t%d\n", j.CPUs[0]); err != nil || chatter.String() != want {
		t.Errorf("got %q, %v; want %q", chatter.String(), err, want)
	}
}
