package store

import (
	"cmp"
	"context"
	"os"

	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/derive"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// An output is one rank's range of a file that all are writing. After a failure it writes no more.
type output struct {
	path, name string
	file       *os.File // nil until this rank has something to write
	sum        Sum
	failure    error
}

// fill gives a size to an empty file that rank 0 has made, has each rank put its range, and syncs it.
func fill(ctx context.Context, x *collective.Context, path, name string, size int, put func(*output) error) (*Written, error) {
	// The file gets its size before any rank opens it. Linux's NFS client writes the whole of a
	// page that it takes to be past the end, with zeros where another host's bytes belong.
	if err := array.OnFirst(ctx, x, func() error { return CannotWrite(name, os.Truncate(path, int64(size))) }); err != nil {
		return nil, err
	}
	if err := CheckShared(ctx, x, path, name); err != nil {
		return nil, err
	}
	out := &output{path: path, name: name}
	err := put(out)
	if out.file != nil {
		if err == nil && out.failure == nil {
			out.failure = out.file.Sync()
		}
		out.failure = cmp.Or(out.failure, out.file.Close())
	}
	if err != nil {
		return nil, err
	}
	if err := out.agree(ctx, x); err != nil {
		return nil, err
	}
	parts, err := allgather(ctx, x, out.sum)
	return &Written{path, name, parts}, err
}

// put writes the next bytes of the range. It is local.
func (o *output) put(ctx context.Context, data []byte, offset int) {
	if o.failure = cmp.Or(o.failure, ctx.Err()); o.failure != nil || len(data) == 0 {
		return
	}
	if o.file == nil {
		if o.file, o.failure = os.OpenFile(o.path, os.O_WRONLY, 0); o.failure != nil {
			return
		}
	}
	_, o.failure = o.file.WriteAt(data, int64(offset))
	sys.StartWriteback(o.file, int64(offset), int64(len(data)))
	o.sum.add(data, offset)
}

// agree fails if any rank's output has.
func (o *output) agree(ctx context.Context, x *collective.Context) error {
	return derive.AgreeNaming(ctx, x, CannotWrite(o.name, o.failure))
}
