package stuck

import (
	"path"
	"path/filepath"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// A frame is one call in a stack trace.
type frame struct{ function, line string }

func (f frame) String() string {
	return f.line + ", in " + f.function[strings.LastIndex(f.function, "/")+1:]
}

// framesOf returns the innermost first. The last is the go statement, if there is one.
func framesOf(stack string) (frames []frame) {
	lines := strings.Split(stack, "\n")
	for i := 1; i+1 < len(lines); i++ {
		line, isFrame := strings.CutPrefix(lines[i+1], "\t")
		if !isFrame {
			continue
		}
		line, _, _ = strings.Cut(line, " +0x")
		if creator, ok := strings.CutPrefix(lines[i], "created by "); ok {
			creator, _, _ = strings.Cut(creator, " in goroutine ")
			return append(frames, frame{creator, line})
		}
		frames = append(frames, frame{lines[i][:max(strings.LastIndex(lines[i], "("), 0)], line})
	}
	return frames
}

// An owner is whose code a frame is.
type owner int

const (
	program    owner = iota
	dependency       // a module that the go command fetched
	standard
	library
	libraryEngine
)

// libraryFolders hold all of the module that is not a program.
var libraryFolders = []string{"checkpoint", "coll", "comm", "commtest", "grid", "half", "halo", "hierarchy", "internal", "join", "rma", "shm", "spawn", "spmd"}

// coreFolders hold the code in which a call waits.
var coreFolders = []string{"internal/progress", "internal/engine", "internal/member", "internal/collective"}

// sources says how the names of source files begin in this binary.
type sources struct {
	library  string
	standard string   // empty under -trimpath
	main     string   // the path of the program's module
	modules  []string // the paths of all
}

var ownSources = sync.OnceValue(func() (s sources) {
	s.library = rootOf(framesOf, "internal/job/stuck")
	s.standard = rootOf(strings.Fields, "strings")
	if info, ok := debug.ReadBuildInfo(); ok {
		s.main, s.modules = info.Main.Path, []string{info.Main.Path}
		for _, m := range info.Deps {
			s.modules = append(s.modules, m.Path)
		}
	}
	return s
})

// rootOf returns what comes before a folder in the name of the file of a function in it.
func rootOf(function any, folder string) string {
	f := runtime.FuncForPC(reflect.ValueOf(function).Pointer())
	file, _ := f.FileLine(f.Entry())
	return strings.TrimSuffix(path.Dir(file), folder)
}

// ownerOf goes by the file. The function's name would mislead, since a closure
// is named for whichever function its maker was inlined into.
func (s sources) ownerOf(line string) owner {
	inModule := func(module string) bool {
		return strings.HasPrefix(line, module+"/") || strings.HasPrefix(line, module+"@")
	}
	trimmed := !filepath.IsAbs(line) && !strings.HasPrefix(line, ".")
	within, ours := strings.CutPrefix(line, s.library)
	folder, _, _ := strings.Cut(within, "/")
	switch {
	case ours && strings.Contains(within, "_test.go:"):
		return program
	case ours && slices.Contains(coreFolders, path.Dir(within)):
		return libraryEngine
	case ours && slices.Contains(libraryFolders, folder):
		return library
	case s.standard != "" && strings.HasPrefix(line, s.standard), trimmed && !slices.ContainsFunc(s.modules, inModule):
		return standard
	case s.main != "" && strings.Contains(line, s.main+"@"): // it was built by go install
		return program
	case strings.Contains(line, "@v") || strings.Contains(line, "/vendor/"):
		return dependency
	}
	return program
}
