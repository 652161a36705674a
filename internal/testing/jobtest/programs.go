// Package jobtest runs real jobs under shmrun from a test. The test binary is
// also the ranks' program:
//
//	func TestMain(m *testing.M) {
//		jobtest.Main(m, map[string]func(){"hello": func() { comm.Main(hello) }})
//	}
//
//	func TestHello(t *testing.T) {
//		out := jobtest.Run(t, "-n", "4", jobtest.Self(), "hello").Succeeded(t)
//		...
//	}
//
// Every job is checked for processes and temporary files that it leaves behind.
// Off Linux, a test that needs shmrun is skipped.
package jobtest

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// binDir holds what has been built for this test binary.
var binDir string

// Main is the body of TestMain. If the first argument names one of programs, it
// runs that, with os.Args[1:] as the further arguments, and exits. Otherwise it
// runs the tests.
func Main(m *testing.M, programs map[string]func()) {
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		program := programs[os.Args[1]]
		if program == nil {
			fatal("no rank program is named " + os.Args[1])
		}
		os.Args = append(os.Args[:1], os.Args[2:]...)
		program()
		os.Exit(0)
	}
	dir, err := os.MkdirTemp("", "jobtest")
	if err != nil {
		fatal(err)
	}
	binDir = dir
	defer os.RemoveAll(binDir)
	// A test run in a script's background would pass an ignored SIGINT on to shmrun.
	if signal.Ignored(os.Interrupt) {
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	m.Run()
}

func fatal(cause any) {
	fmt.Fprintln(os.Stderr, "jobtest:", cause)
	os.Exit(2)
}

// Self is the path of the test binary. Follow it with the name of a program given to [Main].
func Self() string {
	path, err := os.Executable()
	if err != nil {
		fatal(err)
	}
	return path
}

// Shmrun is the path of shmrun, which is built on first use.
func Shmrun(t testing.TB) string {
	t.Helper()
	return Build(t, "cmd/shmrun")
}

var builds sync.Map // from a directory to the function that builds it once

// Build compiles a command of this module, such as "examples/cg", on first use,
// and returns its path. Off Linux it skips the test.
func Build(t testing.TB, dir string) string {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("shmrun starts jobs only on Linux")
	}
	if binDir == "" {
		t.Fatal("TestMain must call jobtest.Main")
	}
	once, _ := builds.LoadOrStore(dir, sync.OnceValues(func() (string, error) { return build(dir) }))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func build(dir string) (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env GOMOD: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(goMod)))
	// go test reuses a result unless something that the test read has changed.
	for _, sources := range []string{dir, "internal"} {
		_ = filepath.WalkDir(filepath.Join(root, sources), func(string, fs.DirEntry, error) error { return nil })
	}
	path := filepath.Join(binDir, filepath.Base(dir))
	// "go build" links anew for each test binary. "go run" keeps the executable in
	// the build cache, and with -exec it runs "cp executable path" in its stead.
	cmd := exec.Command("go", "run", "-buildvcs=false", "-exec", "cp", "./"+dir, path)
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building ./%s: %w\n%s", dir, err, out)
	}
	return path, nil
}
