package choose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shmcomm/shmcomm/internal/job"
)

// An Algorithm is one bit, so that a set of them fits in a call's signature.
type Algorithm uint16

// A Set is some algorithms, or'ed together.
type Set = Algorithm

const (
	Direct Algorithm = 1 << iota
	Sliced
	Leader
	TwoLevel
	Doubling
	Ring
	Binomial
	Pipeline
	Dissemination
	Pairwise
	Halving
	Bruck
	Tree
	// These two are not algorithms: forced, they rule some out.
	Flat
	Messages

	onBoard = Direct | Sliced | Leader
)

// Names lists what job.EnvAlgorithm accepts, in the order of the bits.
var Names = strings.Fields("direct sliced leader two-level recursive-doubling ring binomial pipeline dissemination pairwise recursive-halving bruck tree flat messages")

// Parse reads the value of job.EnvAlgorithm.
func Parse(list string) (Set, error) {
	var set Set
	for _, name := range strings.Fields(strings.ReplaceAll(list, ",", " ")) {
		i := slices.Index(Names, strings.ToLower(name))
		if i < 0 {
			return 0, fmt.Errorf("%s: there is no algorithm %q; choose from %s", job.EnvAlgorithm, name, strings.Join(Names, ", "))
		}
		set |= 1 << i
	}
	return set, nil
}

// String undoes Parse.
func (a Algorithm) String() string {
	var names []string
	for i, name := range Names {
		if a>>i&1 != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}
