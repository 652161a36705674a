package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/shmcomm/shmcomm/internal/array/store"
)

// A save writes only new files. The first is an empty draft of its manifest, and it takes effect
// when that is filled and renamed over the last. Until then the old checkpoint is untouched.

const lockName = ".shmcomm.lock"

// A folder is rank 0's hold on a checkpoint's, during a save.
type folder struct {
	path  string
	lock  *store.Lock      // nil unless it is held
	last  map[string]entry // of the checkpoint that is being replaced
	draft string
}

func (f *folder) in(name string) string { return filepath.Join(f.path, name) }

// open makes the folder if need be, and the draft. It fails if what is there is not to be replaced.
func (f *folder) open() (err error) {
	store.Refresh(f.path)
	if err := checkLinks(f.path); err != nil {
		return err
	}
	if err := makeFolder(f.path); err != nil {
		return err
	}
	if f.lock, err = store.TryLock(f.in(lockName)); errors.Is(err, store.ErrLocked) {
		return errors.New("another Save is writing there")
	} else if err != nil {
		return err
	}
	hint := draftHint
	switch f.last, err = readManifest(f.path); {
	case errors.Is(err, fs.ErrNotExist):
		hint, err = firstDraftHint, f.sweep()
	case errors.Is(err, errDamaged):
		err = nil
	case err == nil:
		err = f.sweep()
	}
	if err != nil {
		return err
	}
	f.draft = newName(hint, ".json")
	if err := store.Create(f.in(f.draft), f.in(manifestName)); err != nil || hint != firstDraftHint {
		return err
	}
	return store.SyncFolder(f.path) // no array may be on disk without it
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
	if f.lock == nil {
		return
	}
	if f.draft != "" {
		_ = f.sweep() // the next save tries again
	}
	f.lock.Release()
	f.lock = nil
}

// sweep removes the files that a save made and that the manifest does not name: those of the
// checkpoint before, and of saves that failed. Unless it knows what that names, it removes nothing.
//
// Where the file system has no locks, a draft may be that of a save in progress. So drafts are
// renamed before the manifest is read: each of their saves has then taken effect, or never will.
func (f *folder) sweep() error {
	own, err := listOwn(f.path)
	if err != nil {
		return err
	}
	for i, name := range own.drafts {
		own.drafts[i] = newName(hintOf(name), ".json")
		if err := os.Rename(f.in(name), f.in(own.drafts[i])); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	entries, err := readManifest(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		err = own.checkUnsaved(f.path)
	}
	if err != nil {
		return err
	}
	named := map[string]bool{}
	for _, e := range entries {
		named[e.File] = true
	}
	// Drafts go last, since a first one accounts for the arrays.
	if err := f.remove(slices.DeleteFunc(own.arrays, func(name string) bool { return named[name] })); err != nil {
		return err
	}
	return f.remove(own.drafts)
}

// remove syncs the folder first, since what made the files stale may so far be only in memory.
func (f *folder) remove(names []string) error {
	if len(names) == 0 {
		return nil
	}
	if err := store.SyncFolder(f.path); err != nil {
		return err
	}
	for _, name := range names {
		_ = os.Remove(f.in(name)) // the next save tries again
	}
	return nil
}

// predecessor is the file whose permissions an item's new one takes: its last, or else the manifest.
func (f *folder) predecessor(item string) string {
	if name := f.last[item].File; name != "" {
		if _, err := os.Stat(f.in(name)); err == nil {
			return f.in(name)
		}
	}
	return f.in(manifestName)
}

// create makes an empty file, and returns its name.
func (f *folder) create(item string) (string, error) {
	name := newName(item, ".npy")
	return name, store.Create(f.in(name), f.predecessor(item))
}

// commit makes entries the checkpoint. Their files must be on disk.
func (f *folder) commit(entries []entry) error {
	text, err := encodeManifest(entries)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if e.File != "" {
			store.KeepMode(f.in(e.File), f.predecessor(e.Name))
		}
	}
	if err := f.replaceManifest(text); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("another Save, or something else, has removed this one's files: %v", err)
	} else if err != nil {
		return err
	}
	if err := store.SyncFolder(f.path); err != nil {
		return fmt.Errorf("the new checkpoint is in place, but may not be on disk: %w", err)
	}
	return nil
}

func (f *folder) replaceManifest(text []byte) error {
	file, err := os.OpenFile(f.in(f.draft), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	store.KeepMode(file.Name(), f.in(manifestName))
	if err := cmp.Or(err, file.Sync(), file.Close(), store.SyncFolder(f.path)); err != nil {
		return err
	}
	return os.Rename(file.Name(), f.in(manifestName))
}
