package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/launch/bench/child"
	"github.com/shmcomm/shmcomm/internal/launch/bench/cores"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func TestMain(m *testing.M) { jobtest.Main(m, nil) }

// runBench runs the real command briefly, and decodes its JSON.
func runBench[Report any](t *testing.T, line string) (r Report) {
	t.Helper()
	ran := jobtest.Run(t, strings.Fields("bench "+line+" -time 1ms -format json")...)
	ran.Ended(t, 0) // progress goes to standard error
	if err := json.Unmarshal([]byte(ran.Stdout), &r); err != nil {
		t.Fatalf("%v in\n%s", err, ran.Stdout)
	}
	return r
}

func TestAcrossHosts(t *testing.T) {
	r := runBench[report](t, "memcpy bw twolevel -simulate -encrypt -H a:2,b -sizes 8 -check")
	want := series{"twolevel", 3, 2, true, sys.UsableCPUs() >= 3, "check+rewrite"}
	if len(r.Results) != 3 || r.Results[2].series != want || r.Results[2].Median <= 0 {
		t.Errorf("got %+v, want three results, the last for %+v", r.Results, want)
	}
}

func TestPercentilesComeFromTheMediansSamples(t *testing.T) {
	for _, line := range []string{"latency -sizes 8", "barrier -lockstep"} {
		results := runBench[report](t, line).Results
		got := results[len(results)-1]
		ladder := slices.DeleteFunc([]float64{got.Median, got.P99, got.P999, got.Max}, func(x float64) bool { return x == 0 })
		if !slices.IsSorted(ladder) || got.Histogram == nil || (got.LineLeast > 0) != (sys.UsableCPUs() >= 2) {
			t.Errorf("%s: got %+v", line, got)
		}
	}
}

func TestARowIsEncryptedIfItsRanksWere(t *testing.T) {
	t.Setenv("SHMCOMM_ENCRYPT", "")
	for line, want := range map[string]bool{
		"barrier -simulate -H a,b":                        true,
		"barrier -simulate -H a,b -encrypt=false":         false,
		"barrier -simulate -H a,b -x SHMCOMM_ENCRYPT=off": false,
		"barrier":                              false,
		"sockettrip -sizes 8 -simulate -H a,b": false,
	} {
		if r := runBench[report](t, line); len(r.Results) != 1 || r.Results[0].Encrypted != want {
			t.Errorf("%s: got %+v", line, r.Results)
		}
	}
}

func TestCoresTimesEveryPair(t *testing.T) {
	if sys.UsableCPUs() < 2 {
		t.Skip("a pair needs two CPUs")
	}
	cpus := sys.AllowedCPUs()
	cpus = cpus[:min(len(cpus), 3)]
	shmrun := jobtest.Shmrun(t)
	var printed string
	err := child.Confined(cpus, func() (err error) {
		printed, err = child.Output(t.Context(), nil, shmrun, "bench", "cores", "-time", "1ms", "-format", "json")
		return err
	})
	var r struct {
		Pairs []struct {
			Line    float64 `json:"line_ns"`
			Message float64 `json:"message_ns"`
		}
	}
	if err != nil || json.Unmarshal([]byte(printed), &r) != nil || len(r.Pairs) != len(cpus)*(len(cpus)-1)/2 {
		t.Fatalf("on CPUs %v: %s, %v", cpus, printed, err)
	}
	for _, pair := range r.Pairs {
		if pair.Line <= 0 || pair.Message <= 0 {
			t.Errorf("got %+v", pair)
		}
	}
}

func TestCoresBindsEachRankOrFails(t *testing.T) {
	shmrun, line := jobtest.Shmrun(t), filepath.Join(t.TempDir(), "line")
	if err := os.WriteFile(line, make([]byte, os.Getpagesize()), 0o600); err != nil {
		t.Fatal(err)
	}
	const absent = 8191
	here := sys.AllowedCPUs()[0]
	for _, pair := range [][2]int{{here, absent}, {absent, here}} {
		task := fmt.Sprintf(`{"CPUs":[%d,%d],"Budget":1000,"Line":%q}`, pair[1], pair[0], line)
		jobtest.Run(t, "-n", "2", shmrun, "bench", cores.RankMode, task).Ended(t, 1, fmt.Sprintf("on CPUs %d and %d", pair[0], pair[1]))
	}
}

func TestTheExampleOfTestingBRunsAcrossRanks(t *testing.T) {
	printed, err := exec.Command("go", "test", "-vet=off", "-bench", ".", "-benchtime", "10x", "-exec", jobtest.Shmrun(t)+" -n 3", "../../../examples/timing").CombinedOutput()
	if results := regexp.MustCompile(`(?m)^BenchmarkDot\S*\s+10\s.* ns/op$`).FindAll(printed, -1); err != nil || len(results) != 1 {
		t.Errorf("want one result: %v\n%s", err, printed)
	}
}

func TestWriteReportsBothTimesAndLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	ran := jobtest.Run(t, "bench", "write", "-n", "3", "-size", "8000", "-rounds", "2", "-dir", dir, "-format", "json")
	ran.Ended(t, 0)
	var r struct {
		Bytes int
		Field []float64 `json:"writefile_ns"`
		Plain []float64 `json:"plain_ns"`
		Ratio float64
	}
	if err := json.Unmarshal([]byte(ran.Stdout), &r); err != nil || r.Bytes != 8000 || len(r.Field) != 2 || len(r.Plain) != 2 || r.Ratio <= 0 {
		t.Errorf("got %s, %v", ran.Stdout, err)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("%v are left, %v", left, err)
	}
}

func TestRanksTimeTheCacheLine(t *testing.T) {
	if len(sys.AllowedCPUs()) < 2 {
		t.Skip("the ranks spin, so each needs a CPU")
	}
	path := filepath.Join(t.TempDir(), "line")
	if err := os.WriteFile(path, make([]byte, os.Getpagesize()), 0o600); err != nil {
		t.Fatal(err)
	}
	ran := jobtest.Run(t, "-n", "2", "-bind-to", "core", jobtest.Shmrun(t), "bench", "rank", spec.LineFlag+path, "barrier,0,1000,+")
	ran.Ended(t, 0)
	_, last, _ := strings.Cut(ran.Stdout, "\n")
	var got spec.Timing
	if err := json.Unmarshal([]byte(last), &got); err != nil || got.LineBefore <= 0 || got.LineAfter <= 0 {
		t.Errorf("got %q, %v", ran.Stdout, err)
	}
}
