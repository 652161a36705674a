package bench

import (
	"encoding/csv"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// wantRows checks that a comparison has so many rows, and judges them against the rival.
func wantRows(t *testing.T, line string, rows int, rival string) {
	t.Helper()
	if len(sys.AllowedCPUs()) < 2 {
		t.Skip("the comparison needs two CPUs")
	}
	ran := jobtest.Run(t, strings.Fields("bench compare -time 1ms -format csv "+line)...)
	ran.Ended(t, 0)
	wantJudged(t, ran.Stdout, rows, rival)
}

func wantJudged(t *testing.T, text string, rows int, rival string) {
	t.Helper()
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil || len(records) == 0 {
		t.Fatalf("%v in\n%s", err, text)
	}
	if !slices.ContainsFunc(records[0], func(name string) bool { return strings.HasPrefix(name, rival) }) {
		t.Errorf("%s never ran:\n%s", rival, text)
	}
	names := map[[3]string]bool{} // a row may have a line for each state
	for _, record := range records[1:] {
		field := func(name string) string { return record[slices.Index(records[0], name)] }
		names[[3]string{field("setting"), field("call"), field("bytes")}] = true
		// On a noisy machine the two may never be seen in the same state, and then the row has no figures.
		if field("state")+field("shmcomm_ns")+field("ratio") == "" {
			continue
		}
		if _, err := strconv.ParseFloat(field("ratio"), 64); err != nil || !strings.HasPrefix(field("fastest_rival"), rival) {
			t.Errorf("got %q, want a ratio to %s", record, rival)
		}
	}
	if len(names) != rows {
		t.Errorf("got\n%s\nwant %d rows", text, rows)
	}
}

func TestUnboundAgainstBound(t *testing.T) {
	wantRows(t, "-rounds 2 unbound/barrier", 1, "shmcomm-bound")
}
