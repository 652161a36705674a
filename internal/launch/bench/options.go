package bench

import (
	"flag"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shmcomm/shmcomm/internal/launch/bench/measure"
	"github.com/shmcomm/shmcomm/internal/launch/bench/output"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

const usage = `usage: shmrun bench [flags] [benchmark ...]
       shmrun bench compare [flags] [pattern ...]    beside MPI libraries
       shmrun bench cores [flags]                    between each pair of CPUs
       shmrun bench write [flags]                    a field's file beside a plain one

With no benchmark named, it prints a summary of the main ones.

  two ranks    latency wildcard exchange bw window bibw rate backlog
  one-sided    put get add
  net.Conn     conntrip connstream sockettrip socketstream
  a ring       sendrecv halo waitany test probe facefast faceslow
  all ranks    anysource mix
  irregular    ghosts ghostsbyhand shuffle shufflebyhand
  collectives  barrier bcast reduce allreduce scan exscan reducescatter gather
               allgather scatter alltoall gatherv allgatherv scatterv alltoallv
               inplace allreducef32 allreducebf16 split twolevel twolevelbcast
               iallreduce ibcast inflight
  values       latencyvalue allreducevalue bcastvalue
  the machine  cacheline memcpy
  groups       collectives floor all

  shmrun bench latency
  shmrun bench allreduce -n 2,4,8 -sizes 1K:1M -rewrite -o allreduce.svg

shmrun's own flags (-H, -hostfile, -encrypt=false, -bind-to, -x, ...) pass through.

`

// The benchmarks that need no ranks.
const (
	cacheLine = "cacheline"
	memcpy    = "memcpy"
)

var (
	summary      = []string{"latency", "bw", "rate", "barrier", "bcast", "allreduce", "allgather", "alltoall", memcpy}
	summarySizes = []int{8, spec.KiB, 64 * spec.KiB, spec.MiB}
)

const defaultSizes = "1:4M"

// shmrun's flags, less -n.
var (
	hostFlags   = []string{"H", "host", "hosts", "hostfile", "machinefile", "f"}
	valueFlags  = []string{"ppn", "map-by", "bind-to", "x", "wdir", "iface", "ports", "rsh", "remote-shmrun", "timeout", "trace", "cpuprofile", "memprofile", "profile-ranks"}
	switchFlags = []string{"simulate", "encrypt", "tag-output", "stats", "oversubscribe", "allow-run-as-root"}
)

type options struct {
	benchmarks []string
	sizes      []int
	exactSizes bool      // the user chose them, so none is dropped for want of memory
	mode       spec.Case // all but the operation and the size
	count      int
	ranks      []string          // the values for -n; "" leaves it to the hosts' slots
	launch     []string          // flags for shmrun
	given      map[string]string // those flags, by name
	results    *output.Destinations[*report]
}

func parse(args []string, stdout io.Writer) (*options, error) {
	o := &options{given: map[string]string{}, mode: spec.Case{Tail: true}}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.Func("sizes", "a `list` of sizes and doubling ranges, such as 100,1K:64K,1M:4M/4 (default "+defaultSizes+")", func(list string) (err error) {
		o.sizes, err = spec.ParseSizes(list)
		o.exactSizes = true
		return err
	})
	flags.DurationVar(&o.mode.Budget, "time", 100*time.Millisecond, "time each size for this `long` (default 100ms)")
	flags.IntVar(&o.count, "count", 1, "repeat everything `n` times, in new launches")
	flags.BoolVar(&o.mode.Lockstep, "lockstep", false, "time each call alone, after a barrier, which gives any benchmark percentiles")
	flags.BoolVar(&o.mode.Rewrite, "rewrite", false, "write new data into the buffer before each call, untimed")
	flags.BoolVar(&o.mode.CheckEach, "check", false, "as -rewrite, and verify every call's result; one is always verified")
	flags.BoolVar(&o.mode.Alloc, "alloc", false, "use buffers from comm.Alloc")
	flags.BoolVar(&o.mode.Rotate, "rotate", false, "move the root to the next rank with each call")
	flags.Func("n", "the ranks, or a `list` such as 2,4,8 (default 2, or the hosts' slots)", o.setRanks)
	flags.Func("np", "", o.setRanks)
	for _, name := range slices.Concat(hostFlags, valueFlags) {
		flags.Func(name, "", o.passThrough(name))
	}
	for _, name := range switchFlags {
		flags.BoolFunc(name, "", o.passThrough(name))
	}
	o.results = output.Flags(flags, formats)
	words, err := output.Parse(flags, args, usage, stdout)
	if err != nil {
		return nil, err
	}

	o.mode.Rewrite = o.mode.Rewrite || o.mode.CheckEach
	if len(words) == 0 {
		words = summary
		if o.sizes == nil {
			o.sizes = summarySizes
		}
	}
	if o.sizes == nil {
		o.sizes, _ = spec.ParseSizes(defaultSizes)
	}
	if o.ranks == nil {
		o.ranks = []string{"2"}
		if slices.ContainsFunc(hostFlags, func(name string) bool { return o.given[name] != "" }) {
			o.ranks = []string{""}
		}
	}
	o.benchmarks, err = expand(words)
	if err != nil {
		return nil, err
	}
	return o, output.CheckEffort(o.mode.Budget, "-count", o.count)
}

func (o *options) setRanks(list string) error {
	o.ranks = nil
	for item := range strings.SplitSeq(list, ",") {
		n, err := strconv.Atoi(strings.TrimSpace(item))
		if err != nil || n < 1 {
			return output.Usagef("%q is not a number of ranks", item)
		}
		o.ranks = append(o.ranks, strconv.Itoa(n))
	}
	return nil
}

func (o *options) passThrough(name string) func(string) error {
	return func(value string) error {
		o.launch = append(o.launch, "-"+name+"="+value)
		o.given[name] = value
		return nil
	}
}

// expand turns the user's words into benchmarks, each named once. Latency
// adds the cache-line benchmark, which it is compared with.
func expand(words []string) ([]string, error) {
	groups := map[string][]string{
		cacheLine: {cacheLine}, memcpy: {memcpy}, "floor": {cacheLine, memcpy}, "all": {cacheLine, memcpy},
		"latency": {cacheLine},
	}
	for _, op := range measure.Operations {
		groups[op.Name] = append(groups[op.Name], op.Name)
		if !op.OneHost {
			groups["all"] = append(groups["all"], op.Name)
		}
		if !op.Pairwise {
			groups["collectives"] = append(groups["collectives"], op.Name)
		}
	}
	var names []string
	for _, word := range words {
		group, ok := groups[strings.ToLower(word)]
		if !ok {
			return nil, output.Usagef("no benchmark is called %q; -h lists them", word)
		}
		for _, name := range group {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names, nil
}
