package datatype

import (
	"reflect"
	"runtime"
	"sync"
	"weak"

	"github.com/shmcomm/shmcomm/internal/datatype/codec"
)

// standIns maps an ID to a weak.Pointer[Info]. A program may use any number of
// arguments, so each stand-in is known only for as long as something holds it.
var standIns sync.Map

// Qualified returns a stand-in for a plain type, for the signature of a call that
// has a further argument. Its fingerprint depends on that argument too, and errors
// name it as in "float64, Corners".
func Qualified(info *Info, argument string) *Info {
	standIn := new(*info)
	standIn.Type, standIn.ID = qualifiedType{info.Type, argument}, codec.Qualify(info.ID, argument)|1
	id, own := standIn.ID, weak.Make(standIn)
	for {
		first, loaded := standIns.LoadOrStore(id, own)
		if !loaded {
			runtime.AddCleanup(standIn, func(id uint64) { standIns.CompareAndDelete(id, own) }, id)
			return standIn
		}
		if held := first.(weak.Pointer[Info]).Value(); held != nil {
			return held
		}
		standIns.CompareAndDelete(id, first) // its cleanup has yet to run
	}
}

func findQualified(id uint64) *Info {
	found, _ := standIns.Load(id)
	pointer, _ := found.(weak.Pointer[Info])
	return pointer.Value()
}

type qualifiedType struct {
	reflect.Type
	argument string
}

func (t qualifiedType) String() string { return t.Type.String() + ", " + t.argument }
