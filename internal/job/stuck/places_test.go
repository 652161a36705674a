package stuck

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestEveryPackageOfTheLibraryIsKnown(t *testing.T) {
	entries, err := os.ReadDir("../../..")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		name := entry.Name()
		files, _ := os.ReadDir("../../../" + name) // a file has none
		isPackage := slices.ContainsFunc(files, func(f os.DirEntry) bool { return strings.HasSuffix(f.Name(), ".go") })
		if isPackage && !slices.Contains(libraryFolders, name) {
			t.Errorf("libraryFolders lacks %s", name)
		}
	}
}

func TestThePlaceIsTheProgramsHoweverItWasBuilt(t *testing.T) {
	const module = "github.com/shmcomm/shmcomm"
	modules := []string{"solver", module, "golang.org/x/sync"}
	for name, c := range map[string]struct {
		library, standard, errgroup, program string
	}{
		"plainly":        {"/mod/" + module + "@v1.0.0/", "/go/src/", "/mod/golang.org/x/sync@v0.1.0", "/solver"},
		"with -trimpath": {module + "@v1.0.0/", "", "golang.org/x/sync@v0.1.0", "solver"},
		"from one file":  {module + "@v1.0.0/", "", "golang.org/x/sync@v0.1.0", "."},
		"vendored":       {"/solver/vendor/" + module + "/", "/go/src/", "/solver/vendor/golang.org/x/sync", "/solver"},
		"by go install":  {"/mod/" + module + "@v1.0.0/", "/go/src/", "/mod/golang.org/x/sync@v0.1.0", "/mod/solver@v0.2.0"},
		"in a checkout":  {"/shmcomm/", "/go/src/", "/mod/golang.org/x/sync@v0.1.0", "/shmcomm/examples/cg"},
	} {
		s := sources{library: c.library, standard: c.standard, main: "solver", modules: modules}
		for inner, inCall := range map[string]bool{
			c.library + "internal/engine/wait.go": true,
			c.library + "comm/request.go":         false,
			c.standard + "slices/iter.go":         false,
			c.errgroup + "/errgroup/errgroup.go":  false,
		} {
			stack := "goroutine 7 [select, 2 minutes]:\nmain.run.Inlined.func1(...)\n\t" + inner + ":9\n" +
				"main.run({0x6f0, 0xc0})\n\t" + c.program + "/main.go:42 +0x1d\n" +
				"created by main.main in goroutine 1\n\t" + c.program + "/main.go:12 +0x2e"
			want := goroutine{"7", "1", "select", c.program + "/main.go:42, in main.run", inCall, strings.HasPrefix(inner, c.library)}
			if got := s.read(stack); got != want {
				t.Errorf("built %s, under %s: got %+v", name, inner, got)
			}
		}
	}
}

// A look may catch a goroutine at any point on its way into a call, or out of one.
func TestOnlyAGoroutineThatWaitsForOtherRanksIsStuck(t *testing.T) {
	s := sources{library: "/shmcomm/", standard: "/go/src/"}
	const inCore, inLibrary, inProgram = "/shmcomm/internal/progress/sleep.go", "/shmcomm/spmd/pool.go", "/solver/main.go"
	stuckAt := map[string][]string{
		inCore:    {"select", "select (durable)", "select, 2 minutes, locked to thread", `select labels:{"job": "a"}`},
		inLibrary: {"chan receive", "sync.WaitGroup.Wait"},
		inProgram: {"sync.WaitGroup.Wait"}, // none of its goroutines is left
	}
	for file, stuck := range stuckAt {
		for _, state := range slices.Concat(stuckAt[inCore], stuckAt[inLibrary], []string{
			"running", "runnable", "preempted", "copystack", "coroutine", "syscall", "IO wait", "sleep",
			"sync.Mutex.Lock", "semacquire", "GC assist wait", "GC assist marking",
		}) {
			stacks := Stacks{s.read("goroutine 7 [" + state + "]:\nf(...)\n\t" + file + ":9\nmain.run()\n\t" + inProgram + ":42 +0x1d")}
			if got, want := stacks.busy([]string{"7"}), !slices.Contains(stuck, state); got != want {
				t.Errorf("%q in %s: busy is %v", state, file, got)
			}
		}
	}
}

func TestAWaitGroupMayWaitForAGoroutineWhoseCreatorHasEnded(t *testing.T) {
	waiter := goroutine{number: "1", state: "sync.WaitGroup.Wait", place: "main.go:1"}
	for name, c := range map[string]struct {
		other goroutine
		busy  bool
	}{
		"at work":            {goroutine{number: "3", creator: "2", state: "IO wait", place: "main.go:2"}, true},
		"in a call":          {goroutine{number: "3", creator: "2", state: "select", place: "main.go:2", inCall: true}, false},
		"in a group itself":  {goroutine{number: "3", creator: "2", state: "sync.WaitGroup.Wait", place: "main.go:2"}, false},
		"not of the program": {goroutine{number: "3", creator: "2", state: "IO wait"}, false},
		"with no creator":    {goroutine{number: "3", state: "IO wait", place: "main.go:2"}, false},
	} {
		if got := (Stacks{waiter, c.other}).busy([]string{"1"}); got != c.busy {
			t.Errorf("%s: busy is %v", name, got)
		}
	}
}
