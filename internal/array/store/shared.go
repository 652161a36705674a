package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/derive"
	"github.com/shmcomm/shmcomm/internal/collective/levels"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// One path may lead to different folders on different ranks: on a disk of each host's own,
// or from different working directories. These find that out.

// notShared is never fs.ErrNotExist, on which a program may start afresh.
func notShared(path, evidence string) error {
	return fmt.Errorf("the folder %s is not shared by all ranks: %s", filepath.Dir(path), evidence)
}

// CheckShared fails unless every rank finds a file that rank 0 has just made, under a random name. Name is for errors.
func CheckShared(ctx context.Context, x *collective.Context, path, name string) error {
	Refresh(filepath.Dir(path))
	_, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) && x.Rank() != 0 {
		err = notShared(path, "this rank does not find a file that rank 0 has made there")
	}
	return derive.AgreeNaming(ctx, x, CannotWrite(name, err))
}

// A stamp tells a file from others, and from itself at other times. It is zero for no file.
type stamp struct {
	found          bool
	size, modified int64
	identity       [2]int64
}

func stampOf(f *os.File) (stamp, error) {
	info, err := f.Stat()
	if err != nil {
		return stamp{}, err
	}
	return stamp{true, info.Size(), info.ModTime().UnixNano(), sys.FileIdentity(info)}, nil
}

// A SharedFile is open on every rank, with the same contents.
type SharedFile struct {
	*os.File
	opened stamp
}

// OpenShared opens a file on every rank. The error is fs.ErrNotExist only if none finds it.
func OpenShared(ctx context.Context, x *collective.Context, path string) (_ *SharedFile, err error) {
	var own stamp
	var failure, absence error
	f, err := OpenRegular(path)
	switch {
	case err == nil:
		defer func() {
			if err != nil {
				f.Close()
			}
		}()
		own, failure = stampOf(f)
	case errors.Is(err, fs.ErrNotExist):
		absence = err
	default:
		failure = err
	}
	if err := derive.AgreeNaming(ctx, x, failure); err != nil {
		return nil, err
	}
	stamps, err := allgather(ctx, x, own)
	if err != nil {
		return nil, err
	}
	switch {
	case !slices.ContainsFunc(stamps, func(s stamp) bool { return s != own }):
		failure = absence
	case slices.Contains(stamps, stamp{}):
		finder := slices.IndexFunc(stamps, func(s stamp) bool { return s.found })
		if !own.found {
			failure = notShared(path, fmt.Sprintf("rank %d finds %s there, and this rank does not", finder, filepath.Base(path)))
		}
	default:
		if err := compareCopies(ctx, x, f, stamps); err != nil {
			return nil, err
		}
	}
	if err := derive.AgreeNaming(ctx, x, failure); err != nil {
		return nil, err
	}
	return &SharedFile{f, own}, nil
}

// compareCopies is for ranks whose files have different stamps. They may still be true copies,
// or one file on a system that stamps it on each host, so one rank reads the whole of each.
func compareCopies(ctx context.Context, x *collective.Context, f *os.File, stamps []stamp) error {
	var own Sum
	var failure error
	differs := notShared(f.Name(), fmt.Sprintf("this rank's %s differs from rank 0's, unless it was replaced just now", filepath.Base(f.Name())))
	mine := stamps[x.Rank()]
	reads := slices.Index(stamps, mine) == x.Rank()
	if mine.size != stamps[0].size {
		failure = differs
	} else if reads {
		failure = cannotRead(f.Name(), own.read(ctx, f, 0, int(mine.size)))
	}
	if err := derive.AgreeNaming(ctx, x, failure); err != nil {
		return err
	}
	sums, err := allgather(ctx, x, own)
	if err != nil {
		return err
	}
	if reads && own != sums[0] {
		failure = differs
	}
	return derive.AgreeNaming(ctx, x, failure)
}

// checkUnchanged fails if the file has been written in place since it was opened. It is local.
func (f *SharedFile) checkUnchanged() error {
	now, err := stampOf(f.File)
	if err == nil && (now.size != f.opened.size || now.modified != f.opened.modified) {
		err = errors.New("it was written to meanwhile")
	}
	return cannotRead(f.Name(), err)
}

// allgather returns every rank's value, which must be pointer-free.
func allgather[T any](ctx context.Context, x *collective.Context, own T) ([]T, error) {
	all := make([]T, x.Size())
	return all, levels.Allgather(ctx, x, sys.Bytes(all), sys.BytesOf(&own))
}
