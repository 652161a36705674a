package cores

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/shmcomm/shmcomm/internal/launch/bench/measure"
	"github.com/shmcomm/shmcomm/internal/launch/bench/output"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
	"github.com/shmcomm/shmcomm/internal/testing/cputest"
)

var (
	tiny   = cputest.Machine{Sockets: 1, Nodes: 1, Caches: 1, Cores: 2, CPUs: 2}
	small  = cputest.Machine{Sockets: 2, Nodes: 2, Caches: 2, Cores: 2, CPUs: 4}
	medium = cputest.Machine{Sockets: 1, Nodes: 1, Caches: 2, Cores: 8, CPUs: 16}
	large  = cputest.Machine{Sockets: 2, Nodes: 4, Caches: 8, Cores: 64, CPUs: 128}
)

// invent gives each pair that the ranks would visit a time that follows from its relation.
func invent(m cputest.Machine) (*report, []spec.Timing) {
	r := &report{CPUs: locate(m.Files())}
	byNumber := map[int]cpu{}
	for _, c := range r.CPUs {
		byNumber[c.Number] = c
	}
	lines := map[string]float64{sameCore: 8, sameCache: 20, otherCache: 80, otherNode: 110, otherSocket: 200}
	var timings []spec.Timing
	for _, p := range (task{CPUs: r.numbers()}).pairs() {
		line := lines[byNumber[p[0]].relation(byNumber[p[1]])] + float64(p[0]+p[1])/16
		timings = append(timings, spec.Timing{LineLeast: line, LineMost: line * 1.5, Median: 60 + 2*line})
	}
	return r, timings
}

func render(r *report, name string) string {
	var w bytes.Buffer
	formats[slices.IndexFunc(formats, func(f output.Format[*report]) bool { return f.Name == name })].Write(&w, r)
	return w.String()
}

func TestUpTo128CPUsFitInAMinute(t *testing.T) {
	for cpus := 2; cpus <= 128; cpus++ {
		pairs := len(task{CPUs: make([]int, cpus)}.pairs())
		budget := defaultBudget(pairs)
		if cost := time.Duration(pairs) * measure.PairCost(budget); cost > 55*time.Second || budget < 2*time.Millisecond {
			t.Errorf("%d CPUs get %v a pair, and take %v", cpus, budget, cost)
		}
	}
}

func TestEveryPairIsReportedOnceByItsRelation(t *testing.T) {
	r, timings := invent(large)
	r.fill(timings)
	counts, seen := map[string]int{}, map[[2]int]bool{}
	for _, p := range r.Pairs {
		counts[p.Relation]++
		seen[[2]int{min(p.A, p.B), max(p.A, p.B)}] = true
	}
	want := map[string]int{sameCore: 64, sameCache: 896, otherCache: 1024, otherNode: 2048, otherSocket: 4096}
	if !reflect.DeepEqual(counts, want) || len(seen) != 128*127/2 {
		t.Errorf("%d different pairs, by relation %v; want %v", len(seen), counts, want)
	}
	if got, want := r.numbers()[:4], []int{0, 64, 2, 66}; !slices.Equal(got, want) {
		t.Errorf("the CPUs begin %v, want %v", got, want)
	}
	// The headings and the CPUs' numbers aside, the strips hold each time once.
	var strips bytes.Buffer
	r.writeTriangle(&strips, quantity{"x", func(pair) float64 { return 777 }})
	if got := strings.Count(strips.String(), "777"); got != len(seen) {
		t.Errorf("the table has %d cells, want %d", got, len(seen))
	}
}

func TestAMachineThatSaysNothingHasOneCache(t *testing.T) {
	if cpus := locate(fstest.MapFS{}, []int{3, 5}); cpus[0].relation(cpus[1]) != sameCache {
		t.Errorf("got %+v", cpus)
	}
}

func TestTablesOfASmallMachine(t *testing.T) {
	r, timings := invent(small)
	r.fill(timings)
	for format, want := range map[string]string{
		"table": `
cache line, ns one way
CPU    0    2  1
2      8
1    200  200
3    200  200  8

8 B message, ns one way
CPU    0    2   1
2     76
1    460  460
3    460  461  76

median ns one way (least to most)
CPUs on       pairs        cache line       8 B message
same core         2        8 (8 to 8)     76 (76 to 76)
other socket      4  200 (200 to 200)  460 (460 to 461)
`,
		"csv": "\n3,2,other socket,false,200.31,460.62,\n3,1,same core,false,8.25,76.50,\n",
	} {
		if got := render(r, format); !strings.HasSuffix(got, want) {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
	var decoded report
	if err := json.Unmarshal([]byte(render(r, "json")), &decoded); err != nil || !reflect.DeepEqual(&decoded, r) {
		t.Errorf("JSON gives back %+v, %v", decoded, err)
	}
}

func TestHeatMapsHaveACellForEachPair(t *testing.T) {
	for _, m := range []cputest.Machine{tiny, medium, large} {
		r, timings := invent(m)
		r.fill(timings)
		text := render(r, "svg")
		var svg struct {
			Paths []struct {
				Fill string `xml:"fill,attr"`
				D    string `xml:"d,attr"`
			} `xml:"path"`
		}
		err, cells := xml.Unmarshal([]byte(text), &svg), 0
		for _, path := range svg.Paths {
			cells += strings.Count(path.D, "M")
			if !regexp.MustCompile(`^#[0-9a-f]{6}$`).MatchString(path.Fill) {
				t.Errorf("%q is no colour", path.Fill)
			}
		}
		if want := len(quantities) * m.CPUs * (m.CPUs - 1); err != nil || cells != want || strings.Contains(text, "NaN") {
			t.Errorf("%+v: %d cells, want %d; %v", m, cells, want, err)
		}
	}
}

func TestCPUsThatMoveAndABusyMachineAreReported(t *testing.T) {
	for name, at := range map[string]int{"within a pair": 3, "by the end": 6} {
		r, timings := invent(small)
		timings[at].LineMost *= 2
		r.Busy = 1
		r.fill(timings)
		for _, format := range []string{"table", "svg"} {
			if got := render(r, format); !strings.Contains(got, "twofold for 1 of 6 pairs") || !strings.Contains(got, "was busy") {
				t.Errorf("%s:\n%s", name, got)
			}
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for cause, args := range map[string][]string{`"all"`: {"all"}, "1µs to 1h": {"-time", "0"}, "-n": {"-n", "4"}} {
		err := Run(t.Context(), "", args, io.Discard, nil)
		if !errors.As(err, new(output.UsageError)) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: %v; want %s", args, err, cause)
		}
	}
	if checkCPUs(8, 1) == nil || checkCPUs(maxCPUs+1, 8) == nil || checkCPUs(maxCPUs, 2) != nil {
		t.Error("the limits on CPUs are not kept")
	}
}
