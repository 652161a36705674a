package release

import (
	"archive/zip"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func TestMain(m *testing.M) { jobtest.Main(m, nil) }

// otherModule makes an empty module that depends on this checkout, and returns the go command's environment there.
func otherModule(t *testing.T) (dir string, env []string) {
	checkout, err := filepath.Abs(root)
	if err != nil {
		t.Fatal(err)
	}
	dir = t.TempDir()
	write(t, filepath.Join(dir, "go.mod"), "module newcomer\n\ngo 1.26.0\n")
	write(t, filepath.Join(dir, "go.work"), fmt.Sprintf("go 1.26.0\n\nuse .\nuse %q\n", checkout))
	return dir, []string{"GOWORK=" + filepath.Join(dir, "go.work"), "GOFLAGS=-buildvcs=false"}
}

// Go mod tidy keeps the checksums of the modules that a user's imports lead to, under any build tag.
func TestAUserOfCommHasEveryModuleThatShmrunNeeds(t *testing.T) {
	modules := func(args ...string) []string {
		list := []string{"list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}"}
		return strings.Fields(goCommand(t, root, nil, append(list, args...)...))
	}
	kept := modules("-tags", "shmrun_modules", "./comm")
	for _, module := range modules("./cmd/shmrun") {
		if !slices.Contains(kept, module) {
			t.Fatalf("comm/shmrun_modules.go must import a package of %s", module)
		}
	}
}

// firstExamples was made by: git archive --format=zip -9 2dda9e5 examples
const firstExamples = "testdata/first-release-examples.zip"

func TestTheFirstReleasesExamplesRunUnchanged(t *testing.T) {
	jobtest.Shmrun(t) // it skips the test where no job can run
	dir, env := otherModule(t)
	archive, err := zip.OpenReader(firstExamples)
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	if err := os.CopyFS(dir, archive); err != nil {
		t.Fatal(err)
	}
	goCommand(t, dir, env, "build", "-o", "bin/", "./examples/...")
	write(t, filepath.Join(dir, "words", "a.txt"), "one Fish two fish\n")
	write(t, filepath.Join(dir, "words", "b.txt"), "red fish\n")

	start := func(command string) *jobtest.Job {
		job := jobtest.Command(t, strings.Fields("-iface 127.0.0.0/8 "+command)...)
		job.Dir = dir
		return job.Start()
	}
	name := rand.Text()
	for _, example := range []struct {
		job  *jobtest.Job
		want string
	}{
		{start("-n 4 bin/hello"), "from rank 2; the ranks add up to 6"},
		{start("-n 3 bin/cg -grid 20"), "max error "},
		{start("-n 3 bin/heat -size 32 -steps 50"), "wrote heat.png"},
		{start("-n 3 bin/taskpool 12 35"), "12: [2 2 3]"},
		{start("-n 3 bin/train -samples 300 -features 5"), "step 50: loss 0.010"},
		{start("-simulate -H a:3,b:2 bin/twolevel"), "rank 4: follows on the host of [3 4]; sum by levels 10, in one call 10"},
		{start("-n 3 bin/wordcount words"), "3 fish"},
		{start("-n 2 bin/clientserver -name " + name + " server"), "5 ranks met"},
		{start("-n 3 bin/clientserver -name " + name + " client"), "4 squared is 16"},
	} {
		if out := example.job.Wait().Succeeded(t); !strings.Contains(out, example.want) {
			t.Errorf("%v printed no %q:\n%s", example.job.Args[1:], example.want, out)
		}
	}

	if jobtest.Thorough() {
		// Their own tests check the numbers. That of clientserver needs an internal package.
		if err := os.RemoveAll(filepath.Join(dir, "examples", "clientserver")); err != nil {
			t.Fatal(err)
		}
		if out := goCommand(t, dir, env, "test", "./examples/..."); strings.Count(out, "ok ") != 7 {
			t.Errorf("not every example's tests ran:\n%s", out)
		}
	}
}
