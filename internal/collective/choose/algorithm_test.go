package choose

import (
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/job"
)

func TestEachAlgorithmHasItsName(t *testing.T) {
	names := map[Algorithm]string{
		Direct: "direct", Sliced: "sliced", Leader: "leader", TwoLevel: "two-level", Doubling: "recursive-doubling", Ring: "ring",
		Binomial: "binomial", Pipeline: "pipeline", Dissemination: "dissemination", Pairwise: "pairwise", Flat: "flat", Messages: "messages",
		Halving: "recursive-halving", Bruck: "bruck", Tree: "tree",
	}
	if len(names) != len(Names) {
		t.Errorf("there are %d names for %d algorithms", len(Names), len(names))
	}
	for a, name := range names {
		if got, err := Parse(name); got != a || err != nil || a.String() != name {
			t.Errorf("%q is parsed as %q and %v, and printed as %q", name, got, err, a)
		}
	}
}

func TestParseForgivesCaseAndSpace(t *testing.T) {
	for list, want := range map[string]string{
		"":                       "",
		" ,\r\n":                 "",
		"RING":                   "ring",
		"ring\r\n":               "ring",
		"flat,ring":              "ring,flat",
		" Two-Level ,\tring,, ":  "two-level,ring",
		"ring messages ring\r\n": "ring,messages",
	} {
		if got, err := Parse(list); err != nil || got.String() != want {
			t.Errorf("Parse(%q) = %q, %v; want %q", list, got, err, want)
		}
	}
}

func TestBadNameListsTheChoices(t *testing.T) {
	set, err := Parse("ring,Rnig")
	if set != 0 || err == nil {
		t.Fatalf("Parse returned %q, %v", set, err)
	}
	for _, part := range append([]string{job.EnvAlgorithm, `"Rnig"`}, Names...) {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q lacks %s", err, part)
		}
	}
}
