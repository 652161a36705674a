package collective

import (
	"fmt"
	"hash/fnv"
	"strings"
)

// A Kind says which collective a call is. The package that offers one declares it.
type Kind struct {
	Name            string // with its package, as in an OpError
	Rooted, Reduces bool
	// ForValues, in a slice call, names the one that takes elements with pointers.
	ForValues string

	id    uint16 // among ranks; a hash of Name
	brief string
}

// kinds is written only while packages are initialised.
var kinds = map[uint16]*Kind{}

var unknownKind = &Kind{Name: "an unknown collective", brief: "an unknown collective"}

// Declare makes a kind that signatures and reports call by its full name. It is
// for a package-level variable.
func Declare(kind Kind) *Kind {
	hash := fnv.New32a()
	hash.Write([]byte(kind.Name))
	kind.id, kind.brief = uint16(hash.Sum32()), kind.Name
	if other := kinds[kind.id]; other != nil {
		panic(fmt.Sprintf("the collectives %s and %s have the same id", kind.Name, other.Name))
	}
	kinds[kind.id] = &kind
	return &kind
}

// DeclareBrief is Declare for a kind so well known that its package goes without saying.
func DeclareBrief(kind Kind) *Kind {
	k := Declare(kind)
	_, k.brief, _ = strings.Cut(k.Name, ".")
	return k
}

// String is the name in signatures and reports.
func (k *Kind) String() string { return k.brief }
