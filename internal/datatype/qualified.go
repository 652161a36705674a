package datatype

import (
	"fmt"
	"hash/fnv"
	"reflect"
)

// Qualified returns a stand-in for a plain type, for the signature of a call that
// has a further argument. Its fingerprint depends on that argument too, and errors
// name it as in "float64, Corners". Each is kept for good.
func Qualified(info *Info, argument string) *Info {
	hash := fnv.New64a()
	fmt.Fprintf(hash, "%x, %s", info.ID, argument)
	standIn := *info
	standIn.Type, standIn.ID = qualifiedType{info.Type, argument}, hash.Sum64()|1
	first, _ := byID.LoadOrStore(standIn.ID, &standIn)
	return first.(*Info)
}

type qualifiedType struct {
	reflect.Type
	argument string
}

func (t qualifiedType) String() string { return t.Type.String() + ", " + t.argument }
