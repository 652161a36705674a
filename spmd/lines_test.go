package spmd_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/spmd"
)

var textLayouts = []string{"A", "AB", "AAA", "ABAB", "AAAAA", "AABBCC", "AAAAAAA", "AAAAAAAB", "ABCABCAAB"}

func filesOf(t testing.TB, texts ...string) (paths []string) {
	folder := t.TempDir()
	for i, text := range texts {
		paths = append(paths, filepath.Join(folder, fmt.Sprint(i)))
		if err := os.WriteFile(paths[i], []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return paths
}

// serialLines returns the lines that a Scanner finds, of those that begin in a share of all the bytes.
func serialLines(texts []string, share spmd.Share) (lines []string) {
	offset := 0
	for _, text := range texts {
		for rest := []byte(text); len(rest) > 0; {
			length, line, _ := bufio.ScanLines(rest, true)
			if share.Start <= offset && offset < share.Start+share.Len {
				lines = append(lines, string(line))
			}
			rest, offset = rest[length:], offset+length
		}
	}
	return lines
}

func TestLinesAreThoseOfAScannerDividedByTheirFirstBytes(t *testing.T) {
	const buffer = 64 << 10
	x := func(n int) string { return strings.Repeat("x", n) }
	cases := [][]string{
		{}, {""}, {"\n"}, {"\r"}, {"a", "", "b"}, {"\ufeffa\r\nb\r\r\nc\rd"},
		{x(buffer)}, {x(buffer-1) + "\n" + x(buffer) + "\n"}, {x(buffer-1) + "\r\n", "a\n" + x(5*buffer) + "\nb\n" + x(2*buffer)},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		texts := make([]string, random.IntN(4))
		for i := range texts {
			for range random.IntN(20) {
				texts[i] += []string{"\n", "\r\n", "\r", "a", "bc", "\x00\xff", "é"}[random.IntN(7)]
			}
		}
		cases = append(cases, texts)
	}
	var paths [][]string
	for _, texts := range cases {
		paths = append(paths, filesOf(t, texts...))
	}
	for _, layout := range textLayouts {
		commtest.RunHosts(t, layout, func(_ context.Context, c *comm.Comm) error {
			for i, texts := range cases {
				var got []string
				for line, err := range spmd.Lines(c, paths[i]...) {
					if err != nil {
						return err
					}
					got = append(got, string(line))
					_ = append(line, "must not reach the next"...)
				}
				want := serialLines(texts, spmd.Divide(len(strings.Join(texts, "")), c.Size(), c.Rank(), spmd.Block0))
				if !slices.Equal(got, want) {
					t.Errorf("rank %d of %d in %.40q: got %.40q, want %.40q", c.Rank(), c.Size(), texts, got, want)
				}
			}
			return nil
		})
	}
}

func TestABadPathIsAllThatLinesYields(t *testing.T) {
	good := filesOf(t, "a\nb\nc\n")[0]
	for bad, want := range map[string]error{good + ".missing": fs.ErrNotExist, filepath.Dir(good): comm.ErrInvalid} {
		commtest.Run(t, 3, func(_ context.Context, c *comm.Comm) error {
			var errs []error
			for _, err := range spmd.Lines(c, good, bad) {
				errs = append(errs, err)
			}
			if len(errs) != 1 || !errors.Is(errs[0], want) || !strings.Contains(errs[0].Error(), bad) {
				t.Errorf("rank %d got %v for %s", c.Rank(), errs, bad)
			}
			return nil
		})
	}
}

func TestLinesStopsWhenToldAndSeesAFileCutShort(t *testing.T) {
	paths := filesOf(t, "a\nb\n", "whole\nhalf a line\n")
	commtest.Run(t, 1, func(_ context.Context, c *comm.Comm) error {
		lines := spmd.Lines(c, paths...)
		for range lines {
			break // the runtime panics at a further line
		}
		var got []string
		var last error
		for line, err := range lines {
			got, last = append(got, string(line)), err
			if err := os.Truncate(paths[1], 10); err != nil {
				return err
			}
		}
		if !slices.Equal(got, []string{"a", "b", ""}) || !errors.Is(last, io.ErrUnexpectedEOF) || !strings.Contains(last.Error(), paths[1]) {
			t.Errorf("got %q and %v", got, last)
		}
		return nil
	})
}

func BenchmarkLines(b *testing.B) {
	for _, length := range []int{8, 80, 1 << 20} {
		text := strings.Repeat(strings.Repeat("x", length-1)+"\n", 16<<20/length)
		path := filesOf(b, text)[0]
		run := func(name string, read func(*comm.Comm) (int, error)) {
			b.Run(fmt.Sprintf("%s/%d", name, length), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				commtest.Run(b, 1, func(_ context.Context, c *comm.Comm) error {
					for b.Loop() {
						if n, err := read(c); n != len(text) {
							return errors.Join(fmt.Errorf("read %d bytes of %d", n, len(text)), err)
						}
					}
					return nil
				})
			})
		}
		run("Lines", func(c *comm.Comm) (n int, _ error) {
			for line, err := range spmd.Lines(c, path) {
				if err != nil {
					return n, err
				}
				n += len(line) + 1
			}
			return n, nil
		})
		run("Scanner", func(*comm.Comm) (n int, _ error) {
			f, err := os.Open(path)
			if err != nil {
				return 0, err
			}
			defer f.Close()
			lines := bufio.NewScanner(f)
			lines.Buffer(make([]byte, 64<<10), math.MaxInt)
			for lines.Scan() {
				n += len(lines.Bytes()) + 1
			}
			return n, lines.Err()
		})
	}
}

func ExampleLines() {
	commtest.Run(new(exampleTest), 3, func(ctx context.Context, world *comm.Comm) error {
		for line, err := range spmd.Lines(world, "doc.go", "lines.go") {
			if err != nil {
				return err
			}
			if world.Rank() == 0 && strings.HasPrefix(string(line), "// Package") {
				fmt.Printf("%.15s\n", line)
			}
		}
		return nil
	})
	// Output: // Package spmd
}
