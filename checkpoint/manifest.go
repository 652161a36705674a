package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/shmcomm/shmcomm/internal/array/store"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
)

// docs/checkpoint.md defines the format. Whatever has been written must stay readable,
// and a change that this code would misread needs a higher version.
const (
	manifestName = "manifest.json"
	formatName   = "shmcomm checkpoint"
	version      = 2

	maxManifest = 64 << 20
)

// An entry is one item in a manifest. Whatever its kind, its File is the only one that it needs.
type entry struct {
	Name string `json:"name"`
	Kind string `json:"kind"`

	Type  string `json:"type,omitempty"`
	Shape []int  `json:"shape,omitempty"`
	File  string `json:"file,omitempty"`
	Bytes int    `json:"bytes,omitempty"`
	CRC32 string `json:"crc32,omitempty"`

	Counts []int `json:"counts,omitempty"` // of each rank's rows

	Value json.RawMessage `json:"value,omitempty"`

	version int // of its manifest
}

// Kinds of entry. One of another kind, from a later release, does not keep the rest from loading.
const (
	arrayKind = "array"
	rowsKind  = "rows"
	valueKind = "value"
)

func spellSum(crc uint32) string { return fmt.Sprintf("%08x", crc) }

// A manifest ends with the checksum of all that comes before its digits.
const (
	afterSum = "\"\n}\n"
	sealSize = 8 + len(afterSum)
)

func seal(text []byte) string { return spellSum(crc32.ChecksumIEEE(text)) + afterSum }

// encodeManifest gives each item a line.
func encodeManifest(entries []entry) ([]byte, error) {
	text := fmt.Appendf(nil, "{\n\"format\": %q,\n\"version\": %d,\n\"items\": [", formatName, version)
	for i, e := range entries {
		line, err := json.Marshal(e)
		if err != nil {
			return nil, itemError(e.Name, err)
		}
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(text, '\n'), line...)
	}
	text = append(text, "\n],\n\"crc32\": \""...)
	if text = append(text, seal(text)...); len(text) > maxManifest {
		return nil, typed.Invalid("the manifest, with the values, would have %d bytes, and the limit is %d: use Slice for large data", len(text), maxManifest)
	}
	if !json.Valid(text) { // each value is, but it now lies three levels down
		return nil, typed.Invalid("a value is nested too deeply for encoding/json to read the manifest")
	}
	return text, nil
}

// errDamaged is for a manifest that Save wrote, as far as can be told.
var errDamaged = errors.New("is damaged")

// readManifest returns the entries of dir's. Only if there is none is the error fs.ErrNotExist.
func readManifest(dir string) (map[string]entry, error) {
	f, err := store.OpenRegular(filepath.Join(dir, manifestName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, cmp.Or(checkLinks(filepath.Join(dir, manifestName)), err)
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := manifestText(f)
	if err != nil {
		return nil, err
	}
	return decodeManifest(dir, text)
}

func manifestText(r io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(r, maxManifest+1)) }

// checkLinks fails if path leads through a link whose target is missing, as when a disk is not mounted.
func checkLinks(path string) error {
	for ; filepath.Dir(path) != path; path = filepath.Dir(path) {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		if target, err := os.Readlink(path); err == nil {
			return fmt.Errorf("%s is a link to %s, which is missing", path, target)
		}
	}
	return nil
}

// decodeManifest returns the entries by name.
func decodeManifest(dir string, text []byte) (map[string]entry, error) {
	path := filepath.Join(dir, manifestName)
	// Only these two members are the same in every version.
	var head struct {
		Format  string
		Version int
	}
	headErr := json.Unmarshal(text, &head)
	switch sealed := len(text) - sealSize; {
	case head.Format != formatName && !bytes.HasPrefix(text, fmt.Appendf(nil, "{\n\"format\": %q", formatName)):
		return nil, fmt.Errorf("%s is not the manifest of a checkpoint, or is damaged past recognition", path)
	case head.Version > version:
		return nil, fmt.Errorf("%s is of format version %d, and this release of shmcomm knows only up to %d: use a newer one", path, head.Version, version)
	case len(text) > maxManifest:
		return nil, fmt.Errorf("%s is longer than the limit of %d bytes", path, maxManifest)
	case sealed < 0 || string(text[sealed:]) != seal(text[:sealed]):
		return nil, fmt.Errorf("%s %w: its checksum is wrong", path, errDamaged)
	}
	var body struct{ Items []entry }
	if err := errors.Join(headErr, json.Unmarshal(text, &body)); err != nil {
		return nil, fmt.Errorf("%s %w: %v", path, errDamaged, err)
	}
	entries := map[string]entry{}
	for _, e := range body.Items {
		if e.File != "" && (!filepath.IsLocal(e.File) || filepath.Base(e.File) != e.File) {
			return nil, fmt.Errorf("%s %w: the file %q is not in its folder", path, errDamaged, e.File)
		}
		if e.version = head.Version; e.version == 1 { // which names no kinds
			if e.Kind = valueKind; e.File != "" {
				e.Kind = arrayKind
			}
		}
		entries[e.Name] = e
	}
	return entries, nil
}
