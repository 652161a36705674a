package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

func folderOf(t *testing.T, files map[string]string) string {
	folder, tree := t.TempDir(), fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(folder, tree); err != nil {
		t.Fatal(err)
	}
	return folder
}

func wantCounts(t *testing.T, ranks int, folder string, top int, want string) {
	t.Helper()
	var out strings.Builder
	commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error { return run(ctx, c, folder, top, &out) })
	if out.String() != want {
		t.Errorf("%d ranks printed\n%s", ranks, out.String())
	}
}

func TestCountsAreTheSameOnAnyNumberOfRanks(t *testing.T) {
	folder := folderOf(t, map[string]string{
		"a.txt":      "\ufeffThe cat,\tthe CAFÉ\r\nthe",
		"deep/b.txt": "café 42 cat\ufffddog\n",
		"empty.txt":  "",
		"binary":     "the\xff\x00the",
	})
	const topTwo = "8 words, 4 distinct, in 3 files (1 more skipped as binary)\n        3 the\n        2 café\n"
	for top, want := range map[int]string{2: topTwo, 0: topTwo + "        2 cat\n        1 dog\n"} {
		for _, n := range []int{1, 3, 8} {
			wantCounts(t, n, folder, top, want)
		}
	}
}

func TestOneFileIsSharedAmongAllRanks(t *testing.T) {
	path := filepath.Join(folderOf(t, map[string]string{"one": strings.Repeat("größer als\r\n", 1000) + "als"}), "one")
	wantCounts(t, 7, path, 0, "2001 words, 2 distinct, in 1 files (0 more skipped as binary)\n     1001 als\n     1000 größer\n")
	commtest.Run(t, 4, func(_ context.Context, c *comm.Comm) error {
		seen := spellings{}
		_, _, err := seen.addShare(c, path)
		if n := seen["größer"]; n < 249 || n > 251 {
			t.Errorf("rank %d read %d of the 1000 lines", c.Rank(), n)
		}
		return err
	})
}

func TestAWordIsOneHoweverItIsSaved(t *testing.T) {
	wantCounts(t, 3, folderOf(t, map[string]string{
		"composed":    "caf\u00e9 οδος",
		"decomposed":  "cafe\u0301 CAFE\u0301 ΟΔΟΣ",
		"soft hyphen": "ca\u00adfé",
		"UTF-16LE":    "\xff\xfec\x00a\x00f\x00\xe9\x00",
		"UTF-16BE":    "\xfe\xff\x00c\x00a\x00f\x00\xe9",
	}), 0, "8 words, 2 distinct, in 5 files (0 more skipped as binary)\n        6 café\n        2 οδος\n")
}

func TestAnotherEncodingIsRefusedByName(t *testing.T) {
	for _, text := range []string{"die\nGr\xf6\xdfe", "\ufeffcut\ncaf\xc3"} {
		folder := folderOf(t, map[string]string{"good.txt": "Größe", "old.txt": text})
		var out strings.Builder
		errs := commtest.Try(t, "AA", func(ctx context.Context, c *comm.Comm) error { return run(ctx, c, folder, 0, &out) })
		if errs[1] == nil || !strings.Contains(errs[1].Error(), "old.txt: line 2 is not UTF-8") || out.Len() > 0 {
			t.Errorf("%q gave %v, and printed %q", text, errs, &out)
		}
	}
}
