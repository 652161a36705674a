package release

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// layers returns the packages in the first table of the architecture page, in
// order. One that ends in "/..." stands for a tree.
func layers(t *testing.T) (patterns []string) {
	page := read(t, filepath.Join(root, "docs", "architecture.md"))
	_, table, _ := strings.Cut(page, "|---|---|---|\n")
	table, _, _ = strings.Cut(table, "\n\n")
	for row := range strings.Lines(table) {
		for _, name := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(strings.Split(row, "|")[2], -1) {
			patterns = append(patterns, name[1])
		}
	}
	return patterns
}

func TestImportsRunDownwards(t *testing.T) {
	patterns := layers(t)
	used := make([]bool, len(patterns))
	position := func(path string) int {
		return slices.IndexFunc(patterns, func(pattern string) bool {
			tree, isTree := strings.CutSuffix(pattern, "/...")
			return path == tree || isTree && strings.HasPrefix(path, tree+"/")
		})
	}
	for line := range strings.Lines(goCommand(t, root, nil, "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")) {
		var paths []string
		for _, path := range strings.Fields(line) {
			if own, ok := strings.CutPrefix(path, "github.com/shmcomm/shmcomm/"); ok {
				paths = append(paths, own)
			}
		}
		importer := paths[0]
		if strings.HasPrefix(importer, "examples/") || strings.HasPrefix(importer, "internal/testing/") {
			continue
		}
		if position(importer) < 0 {
			t.Errorf("%s is in no layer", importer)
			continue
		}
		used[position(importer)] = true
		for _, imported := range paths[1:] {
			if position(imported) < position(importer) || importer == "internal/engine" && imported == "internal/board" {
				t.Errorf("%s imports %s", importer, imported)
			}
		}
	}
	if unused := slices.Index(used, false); unused >= 0 {
		t.Errorf("there is no package %s", patterns[unused])
	}
}
