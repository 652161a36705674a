package release

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const root = "../../.."

var update = flag.Bool("update", false, "write api.txt afresh")

func goCommand(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return string(out)
}

// publicPackages returns every package that another module can import.
func publicPackages(t *testing.T) (packages []*types.Package) {
	exports := map[string]string{}
	paths := strings.Fields(goCommand(t, root, nil, "list", "-find", "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./..."))
	paths = slices.DeleteFunc(paths, func(path string) bool { return strings.Contains(path, "/internal/") })
	for line := range strings.Lines(goCommand(t, root, nil, append([]string{"list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, paths...)...)) {
		path, export, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = export
	}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, path := range paths {
		p, err := imports.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		packages = append(packages, p)
	}
	return packages
}

// declarations gives one line for each thing that a user's code can name.
func declarations(p *types.Package) (lines []string) {
	qualify := func(other *types.Package) string {
		if other == p {
			return ""
		}
		return other.Name()
	}
	add := func(format string, args ...any) { lines = append(lines, p.Name()+": "+fmt.Sprintf(format, args...)) }
	for _, name := range p.Scope().Names() {
		object := p.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		if c, ok := object.(*types.Const); ok {
			add("%s = %s", types.ObjectString(c, qualify), c.Val())
			continue
		}
		named, _ := object.Type().(*types.Named)
		if _, isType := object.(*types.TypeName); !isType || named == nil {
			add("%s", types.ObjectString(object, qualify))
			continue
		}
		if s, ok := named.Underlying().(*types.Struct); ok {
			add("type %s struct", types.TypeString(named, qualify))
			for field := range s.Fields() {
				if field.Exported() {
					add("field %s.%s %s", name, field.Name(), types.TypeString(field.Type(), qualify))
				}
			}
		} else {
			add("%s", types.ObjectString(object, qualify))
		}
		for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
			if method.Obj().Exported() {
				add("%s", types.ObjectString(method.Obj(), qualify))
			}
		}
	}
	return lines
}

const apiHeader = `# Every exported name, so that a change to one shows in review.
#
# A program that follows the user docs of the last release keeps working. A break is made
# only where users gain, with the upgrade step in CHANGELOG.md. Everything else changes freely.
#
# Written by: go test ./internal/testing/release -run ExportedAPI -update
`

func TestExportedAPIIsAsRecorded(t *testing.T) {
	var current []string
	for _, p := range publicPackages(t) {
		current = append(current, declarations(p)...)
	}
	slices.Sort(current)
	path := filepath.Join(root, "api.txt")
	if *update {
		write(t, path, apiHeader+strings.Join(current, "\n")+"\n")
	}
	names, ok := strings.CutPrefix(read(t, path), apiHeader)
	if !ok {
		t.Fatal("api.txt lacks its header; run this test with -update")
	}
	recorded := strings.Split(strings.TrimSpace(names), "\n")
	for _, line := range recorded {
		if !slices.Contains(current, line) {
			t.Errorf("gone or changed; if users gain by that, give the upgrade step in CHANGELOG.md and run this test with -update: %s", line)
		}
	}
	for _, line := range current {
		if !slices.Contains(recorded, line) {
			t.Errorf("new; if users need it, run this test with -update: %s", line)
		}
	}
}
