package checkpoint

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/shmcomm/shmcomm/internal/array/store"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A save writes only new files, and takes effect when its manifest is renamed over the
// last. Until then the old checkpoint is untouched.
//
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

// A folder is rank 0's hold on a checkpoint's, during a save.
type folder struct {
	path string
	lock *os.File // nil unless it is held
}

// open makes the folder if need be, and fails if its manifest is not one to replace.
func (f *folder) open() error {
	if err := makeFolder(f.path); err != nil {
		return err
	}
	lock, err := os.Open(f.path)
	if err != nil {
		return err
	}
	if !sys.TryLock(lock) { // each would sweep away the other's files
		lock.Close()
		return errors.New("another Save is writing there")
	}
	f.lock = lock
	if err := f.sweep(); !errors.Is(err, errDamaged) {
		return err
	}
	return nil
}

// makeFolder is os.MkdirAll, and puts what it makes on disk.
func makeFolder(path string) error {
	existing := filepath.Clean(path)
	var parents []string // of the folders that are missing
	for _, err := os.Stat(existing); err != nil && filepath.Dir(existing) != existing; _, err = os.Stat(existing) {
		existing = filepath.Dir(existing)
		parents = append(parents, existing)
	}
	err := os.MkdirAll(path, 0o777)
	for _, parent := range parents {
		err = cmp.Or(err, store.SyncFolder(parent))
	}
	return err
}

// close sweeps, whether or not the save took effect. It may be called again.
func (f *folder) close() {
	if f.lock != nil {
		_ = f.sweep() // the next save tries again
		sys.Unlock(f.lock)
		f.lock.Close()
		f.lock = nil
	}
}

// sweep removes the files that a save made and that the manifest does not name: those of
// the checkpoint before, and of saves that failed. Unless it knows what that names, it removes nothing.
func (f *folder) sweep() error {
	var entries map[string]entry
	text, err := readManifest(f.path)
	if err == nil {
		entries, err = decodeManifest(f.path, text)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	files, err := os.ReadDir(f.path)
	if err != nil {
		return err
	}
	stale := map[string]bool{}
	for _, file := range files {
		if file.Type().IsRegular() && isOwnName(file.Name()) {
			stale[file.Name()] = true
		}
	}
	for _, e := range entries {
		delete(stale, e.File)
	}
	if len(stale) == 0 {
		return nil
	}
	// A save that was killed may have left its manifest's new name only in memory.
	if err := store.SyncFolder(f.path); err != nil {
		return err
	}
	for name := range stale {
		_ = os.Remove(filepath.Join(f.path, name)) // one that stays does no harm
	}
	return nil
}

// create makes an empty file, and returns its name.
func (f *folder) create(item string) (string, error) {
	name := newName(item, ".npy")
	file, err := store.Create(filepath.Join(f.path, name))
	if err != nil {
		return "", err
	}
	return name, file.Close()
}

// commit makes entries the checkpoint. Their files must be on disk.
func (f *folder) commit(entries []entry) error {
	text, err := encodeManifest(entries)
	if err != nil {
		return err
	}
	file, err := store.Create(filepath.Join(f.path, newName("manifest", ".json")))
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err := cmp.Or(err, file.Sync(), file.Close(), store.SyncFolder(f.path)); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), filepath.Join(f.path, manifestName)); err != nil {
		return err
	}
	if err := store.SyncFolder(f.path); err != nil {
		return fmt.Errorf("the new checkpoint is in place, but may not be on disk: %w", err)
	}
	return nil
}
