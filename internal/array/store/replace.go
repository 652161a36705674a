package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"

	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/collective"
)

// Replace makes a the file at path, whole or not at all.
func Replace(ctx context.Context, x *collective.Context, path string, a *Array) error {
	return replace(ctx, x, path, func(partial string) (*Written, error) { return Write(ctx, x, partial, path, a) })
}

// replace has write fill a draft, which takes the place of the file at path once it reads back.
func replace(ctx context.Context, x *collective.Context, path string, write func(partial string) (*Written, error)) error {
	var d draft
	defer d.close()
	if err := array.OnFirst(ctx, x, func() error { return CannotWrite(path, d.create(path)) }); err != nil {
		return err
	}
	partial, err := array.Share(ctx, x, d.path)
	if err != nil {
		return err
	}
	written, err := write(partial)
	if err != nil {
		return err
	}
	if err := written.ReadBack(ctx, x); err != nil {
		return err
	}
	return array.OnFirst(ctx, x, func() error {
		defer d.close() // before any rank returns
		return CannotWrite(path, d.commit())
	})
}

// A draft is a new file beside the one that it will replace. Only rank 0 has one.
// A lock of the same stem tells it from the draft of a job that was killed.
type draft struct {
	path, target string
	lock         *Lock
}

const (
	draftSuffix = ".partial"
	lockSuffix  = ".lock"
)

// create follows a symbolic link, as writing in place would.
func (d *draft) create(target string) (err error) {
	Refresh(filepath.Dir(target))
	if d.target, err = followLinks(target); err != nil {
		return err
	}
	if err := checkRegular(d.target); err != nil {
		return err
	}
	folder, name := filepath.Split(d.target)
	prefix := fmt.Sprintf(".shmcomm-%08x-", crc32.ChecksumIEEE([]byte(name)))
	removeAbandoned(folder, prefix)
	stem := folder + prefix + rand.Text()
	if d.lock, err = TryLock(stem + lockSuffix); err != nil {
		return err
	}
	d.path = stem + draftSuffix
	return Create(d.path, d.target)
}

// removeAbandoned removes the drafts that killed jobs have left. The prefix keeps it to
// those of one target, so where there are no locks, it cannot fail the writer of another.
func removeAbandoned(folder, prefix string) {
	files, _ := os.ReadDir(cmp.Or(folder, ".")) // a folder that cannot be listed may still be written
	for _, file := range files {
		if stem, isDraft := strings.CutSuffix(file.Name(), draftSuffix); isDraft && strings.HasPrefix(stem, prefix) {
			if lock, err := TryLock(folder + stem + lockSuffix); err == nil {
				abandoned := draft{path: folder + file.Name(), lock: lock}
				abandoned.close()
			}
		}
	}
}

func (d *draft) commit() error {
	KeepMode(d.path, d.target)
	if err := os.Rename(d.path, d.target); err != nil {
		return err
	}
	folder, _ := filepath.Split(d.target)
	return SyncFolder(cmp.Or(folder, "."))
}

// close removes the draft, unless it has been committed. It may be called again.
func (d *draft) close() {
	if d.lock != nil {
		_ = os.Remove(d.path) // the error that led here matters more
		d.lock.Release()
		d.lock = nil
	}
}
