package promises

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// A test's processes are the test binary again, running that one test with
// envChild set: where the test would start them, they do their part.
const envChild = "PROMISES_TEST_CHILD"

var isChild = os.Getenv(envChild) != ""

func TestMain(m *testing.M) {
	if isChild {
		m.Run()
		return
	}
	// The parallel tests mostly sleep, so the number of CPUs is too low a default.
	ok(flag.Set("test.parallel", "12"))
	jobtest.Main(m, nil)
}

// only returns the arguments that run t and nothing else.
func only(t testing.TB) []string {
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	if _, isBenchmark := t.(*testing.B); isBenchmark {
		return []string{"-test.run", "^$", "-test.bench", pattern}
	}
	return []string{"-test.run", pattern}
}

// busy is t.Parallel for a test that needs the CPUs. In the quick run it works
// while others sleep; at its thorough size it would starve them.
func busy(t *testing.T) {
	if !jobtest.Thorough() {
		t.Parallel()
	}
}

func needsProcesses(t testing.TB) {
	if testing.Short() {
		t.Skip("needs real processes")
	}
}
