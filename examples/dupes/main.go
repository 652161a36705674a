// Dupes lists the files under a folder that have the same contents. It is one
// executable that needs no shmrun: it starts its own workers, which read and hash
// the files. Each group is a paragraph of paths. Symbolic links are not followed.
//
//	dupes [-n 4] folder
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/spawn"
	"github.com/shmcomm/shmcomm/spmd"
)

func main() {
	spawn.Worker(work)

	log.SetFlags(0)
	n := flag.Int("n", runtime.GOMAXPROCS(0), "how `many` processes to use")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: dupes [-n N] folder")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx, *n, flag.Arg(0), os.Stdout); err != nil {
		log.Fatal("dupes: ", err)
	}
}

// work is all that a worker does. Rank 0 sends it the paths.
func work(ctx context.Context, world *comm.Comm) error {
	_, err := spmd.Map(ctx, world, nil, hash)
	return err
}

// run prints the groups that it finds, even if some files cannot be read.
func run(ctx context.Context, n int, folder string, out io.Writer) error {
	paths, unread := list(folder)
	var results []spmd.Result[digest]
	err := spawn.Run(ctx, n, func(ctx context.Context, world *comm.Comm) (err error) {
		results, err = spmd.Map(ctx, world, paths, hash)
		return err
	})
	if err != nil {
		return err
	}
	groups := map[digest][]string{}
	for i, r := range results {
		if r.Err != nil {
			unread = append(unread, r.Err)
		} else {
			groups[r.Value] = append(groups[r.Value], paths[i])
		}
	}
	var text strings.Builder
	for i, r := range results {
		if group := groups[r.Value]; len(group) > 1 && group[0] == paths[i] {
			text.WriteString(strings.Join(group, "\n") + "\n\n")
		}
	}
	_, err = fmt.Fprint(out, &text)
	return errors.Join(append(unread, err)...)
}

// list returns the regular files under folder, in order.
func list(folder string) (paths []string, unread []error) {
	// With the separator, folder itself may be a link.
	_ = filepath.WalkDir(filepath.Clean(folder)+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			unread = append(unread, err)
		} else if entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return nil
	})
	return paths, unread
}

type digest [sha256.Size]byte

func hash(ctx context.Context, path string) (digest, error) {
	file, err := os.Open(path)
	if err != nil {
		return digest{}, err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })() // so that Ctrl-C need not wait for a large file
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return digest(sum.Sum(nil)), err
}
