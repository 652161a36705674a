package output

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
)

// maxOpen leaves a large job descriptors for its hosts. Further files are opened
// for each write.
const maxOpen = 512

// Copies keeps each rank's output in two files, exactly as the rank wrote it.
// One Printer at a time may use it.
type Copies struct {
	dir  string
	open map[source]*os.File
}

// CreateCopies makes dir, and in it the files for so many ranks. Those that exist are
// added to, since a job that goes on from a checkpoint is run with the same command.
func CreateCopies(dir string, ranks int) (*Copies, error) {
	c := &Copies{dir: dir, open: map[source]*os.File{}}
	err := os.MkdirAll(dir, 0o777)
	for rank := 0; rank < ranks && err == nil; rank++ {
		err = cmp.Or(c.create(source{rank, 0}), c.create(source{rank, 1}))
	}
	if err != nil {
		return nil, fmt.Errorf("-output: %w", err)
	}
	return c, nil
}

func (c *Copies) path(from source) string {
	return filepath.Join(c.dir, fmt.Sprint(from.rank, [2]string{".out", ".err"}[from.file]))
}

func (c *Copies) openFile(from source) (*os.File, error) {
	return os.OpenFile(c.path(from), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
}

func (c *Copies) create(from source) error {
	file, err := c.openFile(from)
	if err != nil {
		return err
	}
	return file.Close()
}

func (c *Copies) write(from source, data []byte) (err error) {
	if c == nil || len(data) == 0 {
		return nil
	}
	file := c.open[from]
	if file == nil {
		if file, err = c.openFile(from); err != nil {
			return err
		}
		if len(c.open) == maxOpen {
			_, err = file.Write(data)
			return cmp.Or(err, file.Close())
		}
		c.open[from] = file
	}
	_, err = file.Write(data)
	return err
}

// flush closes the files, which is when a network file system reports a failed write.
func (c *Copies) flush() (err error) {
	if c == nil {
		return nil
	}
	for from, file := range c.open {
		err = cmp.Or(err, file.Close())
		delete(c.open, from)
	}
	return err
}
