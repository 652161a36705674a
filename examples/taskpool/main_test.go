package main

import (
	"context"
	"regexp"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

func TestABadNumberSpoilsOnlyItsLine(t *testing.T) {
	want := regexp.MustCompile(`^360: \[2 2 2 3 3 5\], by rank 0\nten: not a whole.*\n97: \[97\], by rank \d\n49: \[7 7\], by rank \d\n$`)
	for _, n := range []int{1, 3} {
		var out strings.Builder
		commtest.Run(t, n, func(ctx context.Context, c *comm.Comm) error {
			if err := run(ctx, c, []string{"360", "ten", "97", "49"}, &out); (err != nil) != (c.Rank() == 0) {
				t.Errorf("rank %d returned %v", c.Rank(), err)
			}
			return nil
		})
		if !want.MatchString(out.String()) {
			t.Errorf("%d ranks printed\n%s", n, out.String())
		}
	}
}
