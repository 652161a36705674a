package release

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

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
