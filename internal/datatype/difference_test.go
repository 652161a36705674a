package datatype_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/half"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func TestMain(m *testing.M) {
	jobtest.Main(m, map[string]func(){"strangers": func() { comm.Main(strangers) }})
}

// strangers has rank 1 print why it cannot take types that its process has never used.
func strangers(ctx context.Context, c *comm.Comm) error {
	calls := []func() map[string]rankFunc{plainCalls[latLon], plainCalls[half.Float16]}
	if c.Rank() == 1 {
		calls = []func() map[string]rankFunc{plainCalls[lonLat], plainCalls[half.BFloat16]}
	}
	for _, of := range calls {
		dup, err := c.Dup(ctx)
		if err != nil {
			return err
		}
		if err := of()[os.Args[1]](ctx, dup); c.Rank() == 1 {
			fmt.Println(err)
		}
	}
	return coll.Barrier(ctx, c)
}

func TestAMismatchShowsHowTheTypesDiffer(t *testing.T) {
	const own, other = "lonLat is struct{Lon float64; Lat float64}", "latLon is struct{Lat float64; Lon float64}"
	for _, name := range []string{"Send", "Bcast"} {
		errs := commtest.Try(t, "AA", func(ctx context.Context, c *comm.Comm) error {
			return []rankFunc{plainCalls[latLon]()[name], plainCalls[lonLat]()[name]}[c.Rank()](ctx, c)
		})
		if text := fmt.Sprint(errs[1]); !strings.Contains(text, own) || !strings.Contains(text, other) {
			t.Errorf("%s among goroutines: got %s", name, text)
		}
		out := jobtest.Run(t, "-n", "2", jobtest.Self(), "strangers", name).Succeeded(t)
		for _, want := range []string{own, "names or order of their fields", "3 × float16", "half.BFloat16"} {
			if !strings.Contains(out, want) {
				t.Errorf("%s among processes: no %q in\n%s", name, want, out)
			}
		}
	}
}
