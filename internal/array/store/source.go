package store

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/array/npy"
)

// These are local.

// splitMember cuts a path such as a.npz/name where it goes through a file. Any other path has no member.
func splitMember(path string) (file, member string) {
	Refresh(filepath.Dir(path))
	for end := len(path) - 1; end > 0; end-- {
		if !os.IsPathSeparator(path[end]) {
			continue
		}
		if info, err := os.Stat(path[:end]); err == nil && info.Mode().IsRegular() {
			return path[:end], filepath.ToSlash(path[end+1:])
		} else if err == nil {
			break
		}
	}
	return path, ""
}

func openArray(f *os.File, member string) (*npy.File, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return npy.Open(f, info.Size(), member)
}

// Shape returns that of the array that Read would find.
func Shape(path string) ([]int, error) {
	name, member := splitMember(path)
	f, err := OpenRegular(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	file, err := openArray(f, member)
	if err == nil {
		_, err = file.Surplus()
	}
	if err != nil {
		return nil, cannotRead(path, err)
	}
	return file.Shape, nil
}

func cannotRead(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot read %s: %w", path, err)
}

// A source is a file that holds all of an array.
type source struct {
	*npy.File
	path       string
	conversion *npy.Conversion
}

// maxFortranAxes is how many a box has, with the one for bytes.
const maxFortranAxes = array.MaxAxes + 1

// openSource fails unless the file, or its member, holds all of an array that can fill a.
func openSource(f *os.File, member string, a *Array) (s source, err error) {
	if s.path = f.Name(); member != "" {
		s.path += string(filepath.Separator) + member
	}
	if s.File, err = openArray(f, member); err != nil {
		return s, cannotRead(s.path, err)
	}
	s.conversion, err = s.Match(a.Type, a.Shape())
	surplus, short := s.Surplus()
	switch _, summed := s.Checksum(); {
	case cmp.Or(err, short) != nil:
		err = cmp.Or(err, short)
	case summed && surplus > 0: // the checksum covers those too, and a bomb may have any number
		err = fmt.Errorf("it has %d bytes more than its shape needs", surplus)
	case s.Fortran && len(s.Shape) > maxFortranAxes:
		err = fmt.Errorf("it has %d axes, and in Fortran order the limit is %d", len(s.Shape), maxFortranAxes)
	}
	return s, cannotRead(s.path, err)
}

// String is what all ranks must agree on, or they would cut the file differently.
func (s source) String() string {
	return fmt.Sprintf("%s, with the form %+v", s.path, s.form())
}

func (s source) form() form { return form{s.Type.Size, s.Fortran, s.Sequential} }
