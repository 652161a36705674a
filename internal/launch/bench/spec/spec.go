// Package spec is the vocabulary that the benchmark's driver shares with the
// ranks it starts, whether they are written in Go or in C: cases go out as
// command-line arguments, and timings come back as lines of JSON.
package spec

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Case is one operation at one size.
type Case struct {
	Op     string
	Bytes  int           // of a message, or of one rank's block
	Budget time.Duration // how long to keep timing it, warm-up aside

	Lockstep  bool // time each call alone, after a barrier, and not in batches
	Rewrite   bool // write new data before each call; a batch times that too
	CheckEach bool // verify every call; needs Lockstep and Rewrite
	Alloc     bool // use comm.Alloc buffers
	Rotate    bool // move the root on with each call
	Tail      bool // time round trips one by one, and give a Tail where calls are so timed
}

// optionLetters stand for Case.options, in order.
const optionLetters = "lwcart"

func (c *Case) options() []*bool {
	return []*bool{&c.Lockstep, &c.Rewrite, &c.CheckEach, &c.Alloc, &c.Rotate, &c.Tail}
}

// String gives the case as an argument, such as "allreduce,1024,40000000,+lw".
func (c Case) String() string {
	letters := "+"
	for i, set := range c.options() {
		if *set {
			letters += optionLetters[i : i+1]
		}
	}
	return fmt.Sprintf("%s,%d,%d,%s", c.Op, c.Bytes, c.Budget.Nanoseconds(), letters)
}

// ParseCase is the inverse of Case.String.
func ParseCase(arg string) (Case, error) {
	if fields := strings.Split(arg, ","); len(fields) == 4 {
		// A field that does not parse fails the round trip below.
		bytes, _ := strconv.Atoi(fields[1])
		budget, _ := strconv.ParseInt(fields[2], 10, 64)
		c := Case{Op: fields[0], Bytes: bytes, Budget: time.Duration(budget)}
		for i, set := range c.options() {
			*set = strings.Contains(fields[3], optionLetters[i:i+1])
		}
		if c.String() == arg && bytes >= 0 && budget > 0 {
			return c, nil
		}
	}
	return Case{}, fmt.Errorf("%q is not a benchmark case", arg)
}

// LineFlag may come before the cases of two ranks on one machine. It ends with the
// path of a fresh file of zeros, in which they time a cache line around each case.
const LineFlag = "-line="

// Header is the first line that rank 0 prints. It proves that the processes
// formed one job, which those of a mismatched launcher would not.
type Header struct {
	Ranks int `json:"ranks"`
	// Encrypt says that whatever these ranks send between hosts is under TLS.
	Encrypt bool `json:"encrypt,omitempty"`
}

// Timing is the line that rank 0 prints for each case. Times are nanoseconds
// for one call, or for one message in a point-to-point operation.
type Timing struct {
	Calls   int64   `json:"calls"`
	Median  float64 `json:"median_ns"`                 // of the slowest rank
	Slowest float64 `json:"slowest_mean_ns,omitempty"` // the mean of the slowest rank
	Mean    float64 `json:"mean_ns"`                   // over calls and ranks, as OSU reports it
	Clock   float64 `json:"clock_ns,omitempty"`        // what reading the clock costs; it has been subtracted
	Tail            // of the same samples as Median; zero if they were batches

	// With LineFlag, a cache line's passage one way on either side of the timed calls.
	LineBefore float64 `json:"line_before_ns,omitempty"`
	LineAfter  float64 `json:"line_after_ns,omitempty"`
	// The extremes of those two readings, and of any taken between them.
	LineLeast float64 `json:"line_least_ns,omitempty"`
	LineMost  float64 `json:"line_most_ns,omitempty"`
}
