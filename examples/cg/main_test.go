package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

// solveOn returns rank 0's output and error, and checks that the other ranks have none.
func solveOn(t *testing.T, ranks int, opts options) (output string, failure error) {
	t.Helper()
	var out strings.Builder
	commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
		err := run(ctx, c, opts, &out)
		if c.Rank() == 0 {
			failure, err = err, nil
		}
		return err
	})
	return out.String(), failure
}

func fileOf(t *testing.T, text string) options {
	path := filepath.Join(t.TempDir(), "a.mtx")
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return options{files: []string{path}}
}

func TestSolvesOnAnyNumberOfRanks(t *testing.T) {
	for _, opts := range []options{{grid: 15}, {grid: 1}, fileOf(t, clean)} {
		for _, ranks := range []int{1, 2, 5} {
			out, err := solveOn(t, ranks, opts)
			_, figure, _ := strings.Cut(out, "max error ")
			maxError := 1.0
			if fmt.Sscan(figure, &maxError); err != nil || !(maxError < 1e-8) {
				t.Errorf("%+v on %d ranks: %v\n%s", opts, ranks, err, out)
			}
		}
	}
}

func TestOnlyRankZeroReportsAndNoWrongSolutionIsPrinted(t *testing.T) {
	for want, opts := range map[string]options{
		"absent.mtx":             {files: []string{"absent.mtx"}},
		"a.mtx:3: the value":     fileOf(t, symmetric+"1 1 1\n1 1 x"),
		"-grid must":             {grid: -1},
		"after 3 iterations":     {grid: 15, iterations: 3},
		"not positive definite":  fileOf(t, symmetric+"2 2 3\n1 1 1\n2 1 -3\n2 2 2"),
		"length 0":               fileOf(t, symmetric+"2 2 3\n1 1 1\n2 1 -1\n2 2 1"),
		"length +Inf":            fileOf(t, symmetric+"1 1 1\n1 1 1e300"),
		"singular or too ill-co": fileOf(t, symmetric+"2 2 3\n1 1 1\n2 1 2\n2 2 4"),
	} {
		if out, err := solveOn(t, 3, opts); out != "" || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %q and %v, want an error with %q", out, err, want)
		}
	}
}
