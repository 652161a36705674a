package checkpoint

import (
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"os"
	"regexp"
	"slices"
	"strings"
)

// Each new file's name ends in 16 random digits and then 8 that are a checksum of all
// before them. So a name alone shows that Save made it, with no record that a crash could lose.
var (
	ownName = regexp.MustCompile(`^(\w+-[0-9a-f]{16})([0-9a-f]{8})\.(?:npy|json)$`)
	awkward = regexp.MustCompile(`\W`)
)

// newName starts with a hint of the item's name, in characters that every file system takes.
func newName(item, extension string) string {
	var random [8]byte
	rand.Read(random[:])
	stem := fmt.Sprintf("%.32s-%x", awkward.ReplaceAllString(item, "_"), random)
	return stem + spellSum(crc32.ChecksumIEEE([]byte(stem))) + extension
}

func isOwnName(name string) bool {
	m := ownName.FindStringSubmatch(name)
	return m != nil && m[2] == spellSum(crc32.ChecksumIEEE([]byte(m[1])))
}

// A draft is a manifest that is yet to be renamed. That of a folder's first save has a name of its
// own, which shows that the arrays beside it have not lost their manifest, but never had one.
const (
	draftHint      = "manifest"
	firstDraftHint = "first"
)

// ownFiles are the names of those in a folder that saves have made.
type ownFiles struct{ drafts, arrays []string }

func listOwn(dir string) (own ownFiles, err error) {
	files, err := os.ReadDir(dir)
	for _, file := range files {
		switch name := file.Name(); {
		case !file.Type().IsRegular() || !isOwnName(name):
		case strings.HasSuffix(name, ".json"):
			own.drafts = append(own.drafts, name)
		default:
			own.arrays = append(own.arrays, name)
		}
	}
	return own, err
}

func hintOf(name string) string {
	hint, _, _ := strings.Cut(name, "-")
	return hint
}

// checkUnsaved fails if the files, of a folder that has no manifest, are what remains of a checkpoint.
func (own ownFiles) checkUnsaved(dir string) error {
	if len(own.arrays) == 0 || slices.ContainsFunc(own.drafts, func(name string) bool { return hintOf(name) == firstDraftHint }) {
		return nil
	}
	return fmt.Errorf("%s has a checkpoint's arrays, such as %s, but no %s: put that back, or remove them to start afresh", dir, own.arrays[0], manifestName)
}
