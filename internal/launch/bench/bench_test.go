package bench

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/launch/bench/measure"
	"github.com/shmcomm/shmcomm/internal/launch/bench/output"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

func mustParse(t *testing.T, args ...string) *options {
	t.Helper()
	o, err := parse(args, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func TestFlagsStandAnywhereAndPassThrough(t *testing.T) {
	o := mustParse(t, "--simulate", "Latency", "-H", "a,b", "bw", "latency", "-x", "A=b c")
	if want := []string{cacheLine, "latency", "bw"}; !slices.Equal(o.benchmarks, want) {
		t.Errorf("benchmarks %q, want %q", o.benchmarks, want)
	}
	if want := []string{"-simulate=true", "-H=a,b", "-x=A=b c"}; !slices.Equal(o.launch, want) {
		t.Errorf("launch flags %q, want %q", o.launch, want)
	}
	if !slices.Equal(o.ranks, []string{""}) {
		t.Errorf("ranks %q override the hosts' slots", o.ranks)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for cause, args := range map[string][]string{
		`"latancy"`:   {"latancy"},
		"-mca":        {"-mca", "btl"},
		`"0" is not`:  {"-n", "2,0"},
		"-time":       {"-time", "0"},
		"-count":      {"-count", "0"},
		"benchstat":   {"-format", "xml"},
		".csv":        {"-o", "out.png"},
		"nonexistent": {"-o", filepath.Join(t.TempDir(), "nonexistent", "out.csv")},
	} {
		_, err := parse(args, io.Discard)
		if !errors.As(err, new(output.UsageError)) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: %v; want %s", args, err, cause)
		}
	}
}

func TestUsageNamesEveryBenchmark(t *testing.T) {
	for _, op := range measure.Operations {
		if !slices.Contains(strings.Fields(usage), op.Name) {
			t.Errorf("%s is missing", op.Name)
		}
	}
}

func TestSizesFitTheOperationAndTheMemory(t *testing.T) {
	o := mustParse(t, "barrier", "allreduce", "bcast", "-sizes", "1,8,9")
	cases, err := o.cases(o.operations(), 2, 2)
	var got []string
	for _, c := range cases {
		c.Budget = 1
		got = append(got, c.String())
	}
	want := []string{"barrier,0,1,+t", "allreduce,8,1,+t", "allreduce,16,1,+t", "bcast,1,1,+lt", "bcast,8,1,+lt", "bcast,9,1,+lt"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}

	o = mustParse(t, "alltoall")
	if cases, _ = o.cases(o.operations(), 256, 256); cases[len(cases)-1].Bytes != 32*spec.KiB {
		t.Errorf("the default sizes on 256 ranks end with %v", cases[len(cases)-1])
	}
	o = mustParse(t, "alltoall", "-sizes", "1G")
	if _, err := o.cases(o.operations(), 256, 256); err == nil {
		t.Error("a buffer of 256 GiB was accepted")
	}
}

func TestEveryFormatHoldsTheResults(t *testing.T) {
	r := new(report)
	r.add(series{Benchmark: cacheLine}, 0, spec.Timing{Calls: 9, Median: 50, Mean: 51})
	r.add(series{"latency", 2, 1, false, true, "rewrite"}, 1000, spec.Timing{Calls: 7, Median: 125, Mean: 130, Clock: 20,
		Tail: spec.Tail{P99: 400, P999: 900, Max: 5000, Histogram: []spec.Bin{{From: 128, Count: 7}}}})
	wants := map[string]string{
		"out.txt": `latency: 2 ranks, bound, rewrite
size    median µs  mean µs  p99 µs  p99.9 µs  max µs  samples  MB/s  per second  × floor
1000 B      0.125    0.130   0.400     0.900    5.00        7  8000     8000000     2.50

Reading the clock costs 20.0 ns, which has been subtracted.
`,
		"out.csv":   "\nlatency,2,1,true,rewrite,1000,7,125.00,130.00,400.00,8000.00,8000000.00,false,900.00,5000.00,20.00,,\n",
		"out.bench": "\nBenchmarkLatency/ranks=2/bytes=1000\t7\t125.00 ns/op\t8000.00 MB/s\t400.00 p99-ns/op\t900.00 p99.9-ns/op\t5000.00 max-ns/op\n",
		"out.SVG":   ">latency, 2 ranks<",
		"tail.svg":  ">p99.9 900 ns<",
	}
	t.Chdir(t.TempDir())
	args := []string{"-format", "json"}
	for name := range wants {
		args = append(args, "-o", name)
	}
	o := mustParse(t, args...)
	if early, _ := filepath.Glob("*"); len(early) > 0 {
		t.Errorf("%q exist before there are results", early)
	}

	var stdout bytes.Buffer
	if err := o.results.Write(&stdout, r); err != nil {
		t.Fatal(err)
	}
	var decoded report
	if err := json.Unmarshal(stdout.Bytes(), &decoded); err != nil || !reflect.DeepEqual(decoded.Results, r.Results) {
		t.Errorf("JSON gives back %+v, %v", decoded, err)
	}
	for name, want := range wants {
		if got, err := os.ReadFile(name); err != nil || !strings.Contains(string(got), want) {
			t.Errorf("%s holds\n%s\nwant\n%s\n%v", name, got, want, err)
		}
	}
}

func TestEveryFormatSaysWhetherARowWasEncrypted(t *testing.T) {
	says := map[string]map[bool]string{
		"table":     {true: "on 2 hosts, encrypted\n", false: "on 2 hosts, in clear\n"},
		"csv":       {true: ",true,,,,,\n", false: ",false,,,,,\n"},
		"json":      {true: `"encrypted": true`, false: `"encrypted": false`},
		"benchstat": {true: "encrypted: true\nBenchmarkBw", false: "encrypted: false\nBenchmarkBw"},
		"svg":       {true: "2 ranks, encrypted<", false: "2 ranks, in clear<"},
	}
	for _, format := range formats {
		for _, encrypted := range []bool{false, true} {
			r, w := new(report), new(bytes.Buffer)
			r.add(series{Benchmark: "bw", Ranks: 2, Hosts: 2, Encrypted: encrypted}, 8, spec.Timing{Calls: 1, Median: 9})
			format.Write(w, r)
			if got, texts := w.String(), says[format.Name]; !strings.Contains(got, texts[encrypted]) || strings.Contains(got, texts[!encrypted]) {
				t.Errorf("%s, encrypted %v:\n%s", format.Name, encrypted, got)
			}
		}
	}
}

func TestEveryFormatSaysWhatDisturbedTheRun(t *testing.T) {
	says := map[string][]string{
		"table":     {"kept 1.5 CPUs busy", "Near and far were mixed", " mixed\n"},
		"csv":       {",1.50,near\n", ",1.50,mixed\n", ",1.50,far\n"},
		"json":      {`"busy_cpus": 1.5`, `"distance": "mixed"`},
		"benchstat": {"kept 1.5 CPUs busy", "Near and far were mixed"},
		"svg":       {"kept 1.5 CPUs busy", "Near and far were mixed"},
	}
	run := func(busy output.Busy, lines ...[2]float64) *report {
		r := &report{Busy: busy}
		r.add(series{Benchmark: memcpy}, 8, spec.Timing{Calls: 1, Median: 9})
		for size, line := range lines {
			r.add(series{Benchmark: "latency", Ranks: 2}, size, spec.Timing{Calls: 1, Median: 9, LineLeast: line[0], LineMost: line[1]})
		}
		r.markDistances()
		return r
	}
	disturbed, quiet := run(1.5, [2]float64{20, 22}, [2]float64{21, 90}, [2]float64{85, 95}), run(0, [2]float64{20, 22}, [2]float64{25, 39})
	for _, format := range formats {
		var with, without bytes.Buffer
		format.Write(&with, disturbed)
		format.Write(&without, quiet)
		for _, text := range says[format.Name] {
			if !strings.Contains(with.String(), text) || strings.Contains(without.String(), text) {
				t.Errorf("%s: want %q in only the first of\n%s\n%s", format.Name, text, &with, &without)
			}
		}
	}
}
