package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

func TestABadNumberSpoilsOnlyItsLine(t *testing.T) {
	want := regexp.MustCompile(`^360: \[2 2 2 3 3 5\], by rank \d\nten: not a whole.*\n97: \[97\], by rank \d\n49: \[7 7\], by rank \d\n$`)
	for _, n := range []int{1, 3} {
		var out, status strings.Builder
		commtest.Run(t, n, func(ctx context.Context, c *comm.Comm) error {
			if err := run(ctx, c, []string{"360", "ten", "97", "49"}, "", &out, &status); (err != nil) != (c.Rank() == 0) {
				t.Errorf("rank %d returned %v", c.Rank(), err)
			}
			return nil
		})
		if !want.MatchString(out.String()) || !strings.HasSuffix(status.String(), "4 of 4 done, about 0s left\n") {
			t.Errorf("%d ranks printed\n%s%s", n, &status, &out)
		}
	}
}

func TestALaterRunGoesOnFromWhatWasSaved(t *testing.T) {
	const earlier = "6: [2 3]\n49: [7"
	path := filepath.Join(t.TempDir(), "factors")
	if err := os.WriteFile(path, []byte(earlier), 0o666); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"49: [7 7], by rank 1\n10: [2 5], by rank 1\n", ""} {
		var out strings.Builder
		commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
			return run(ctx, c, []string{"6", "49", "10"}, path, &out, io.Discard)
		})
		saved, err := os.ReadFile(path)
		if out.String() != want || string(saved) != earlier+"\n49: [7 7]\n10: [2 5]\n" {
			t.Errorf("printed %q and saved %q, %v", &out, saved, err)
		}
	}
}

func TestProgressEstimatesTheTimeLeft(t *testing.T) {
	var out strings.Builder
	p := progress{out: &out, total: 4, start: time.Unix(0, 0)}
	for _, ms := range []int64{10_000, 10_500, 60_000, 60_001} {
		p.step(time.UnixMilli(ms))
	}
	if want := "1 of 4 done, about 30s left\n3 of 4 done, about 20s left\n4 of 4 done, about 0s left\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}

func TestAJournalIsReadHoweverItWasSaved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "saved")
	if err := os.WriteFile(path, []byte("\ufeff6: [2 3]\r\n7: [7]\r8: [2 2 2]\n9: [3"), 0o666); err != nil {
		t.Fatal(err)
	}
	j, err := openJournal(path)
	if err != nil {
		t.Fatal(err)
	}
	defer j.file.Close()
	if !j.has("6") || !j.has("7") || !j.has("8") || j.has("9") {
		t.Errorf("it has %v", j.earlier)
	}
}

func TestFactoringStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if primes, err := factor(ctx, "18446744073709551557"); err != context.Canceled {
		t.Errorf("got %v and %v", primes, err)
	}
}
