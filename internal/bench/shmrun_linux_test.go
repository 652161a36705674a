package bench

import (
	"encoding/json"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/bench/compare"
	"github.com/shmcomm/shmcomm/internal/bench/output"
	"github.com/shmcomm/shmcomm/internal/cpus"
)

func TestThroughShmrun(t *testing.T) {
	shmrun := filepath.Join(t.TempDir(), "shmrun")
	if out, err := exec.Command("go", "build", "-o", shmrun, "github.com/shmcomm/shmcomm/cmd/shmrun").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	t.Run("two hosts", func(t *testing.T) {
		var log strings.Builder
		o := mustParse(t, "memcpy", "bw", "twolevel", "-simulate", "-H", "a:2,b", "-sizes", "8", "-time", "1ms", "-check")
		r, err := o.run(t.Context(), shmrun, output.NewProgress(&log))
		if err != nil || len(r.Results) != 3 {
			t.Fatalf("got %+v, %v\n%s", r, err, &log)
		}
		want := series{"twolevel", 3, 2, cpus.Usable() >= 3, "check+rewrite"}
		if got := r.Results[2]; got.series != want || got.Median <= 0 {
			t.Errorf("got %+v, want a time for %+v", got, want)
		}
	})

	t.Run("comparison with our own bound ranks", func(t *testing.T) {
		var out strings.Builder
		args := strings.Fields("-rounds 2 -time 1ms -format json unbound/barrier")
		err := compare.Run(t.Context(), shmrun, args, &out, output.NewProgress(io.Discard))
		if len(cpus.Allowed()) < 2 {
			if err == nil {
				t.Error("it ran on one CPU")
			}
			return
		}
		var r struct{ Rows []struct{ Ratio float64 } }
		if err != nil || json.Unmarshal([]byte(out.String()), &r) != nil || len(r.Rows) != 1 || r.Rows[0].Ratio <= 0 {
			t.Errorf("got %s, %v", &out, err)
		}
	})
}
