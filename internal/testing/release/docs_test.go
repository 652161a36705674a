package release

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func write(t *testing.T, path, text string) {
	err := os.MkdirAll(filepath.Dir(path), 0o777)
	if err == nil {
		err = os.WriteFile(path, []byte(text), 0o666)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func pages(t *testing.T) []string {
	docs, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	if err != nil || len(docs) == 0 {
		t.Fatalf("no docs found: %v", err)
	}
	return append(docs, filepath.Join(root, "README.md"))
}

// Each Go block is a whole file, compiled in another module. A block of tests
// belongs to the block before it. The thorough run also vets them all and runs the
// tests, without cgo, which means compiling the library a second time.
func TestGoCodeInTheDocsBuildsInAnotherModule(t *testing.T) {
	dir, env := otherModule(t)
	programs := 0
	for _, page := range pages(t) {
		for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read(t, page), -1) {
			name := "main_test.go"
			if !strings.Contains(block[1], `"testing"`) {
				name = "main.go"
				programs++
			}
			write(t, filepath.Join(dir, fmt.Sprint(strings.TrimSuffix(filepath.Base(page), ".md"), programs), name), block[1])
		}
	}
	if !jobtest.Thorough() {
		goCommand(t, dir, env, "list", "-export", "./...") // it compiles, but does not link
		return
	}
	env = append(env, "CGO_ENABLED=0")
	goCommand(t, dir, env, "vet", "./...")
	if out := goCommand(t, dir, env, "test", "./..."); !strings.Contains(out, "ok") {
		t.Errorf("no test in the docs ran:\n%s", out)
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		prose := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`").ReplaceAllString(read(t, page), "")
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)(#[^)]*)?\)`).FindAllStringSubmatch(prose, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}

func TestTestsNamedInTheDocsExist(t *testing.T) {
	var source strings.Builder
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, "_test.go") {
			source.WriteString(read(t, path))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range pages(t) {
		for _, name := range regexp.MustCompile("`((?:Test|Fuzz|Benchmark)[A-Z]\\w+)`").FindAllStringSubmatch(read(t, page), -1) {
			if !strings.Contains(source.String(), "func "+name[1]+"(") {
				t.Errorf("%s names %s, which does not exist", page, name[1])
			}
		}
	}
}
