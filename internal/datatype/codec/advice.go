package codec

import (
	"fmt"
	"reflect"
)

// These refusals tell the user which call to make, and are all that this package knows of comm.

func unregistered(held, missing reflect.Type) error {
	return fmt.Errorf("%v is inside an interface, so every rank must first call comm.Register[%v]()", held, missing)
}

func unknownHere(name string) error {
	return fmt.Errorf("the sender's %s is not registered on this rank; every rank must call comm.Register or comm.RegisterCodec for it", name)
}

// unexported is for a field of the struct owner, which the value may hold by pointer.
func unexported(owner reflect.Type, byPointer bool) error {
	switch pointer := reflect.PointerTo(owner); {
	case customOf(pointer) != nil:
		return fmt.Errorf("the field is unexported, and the registered codec is for %v; use that pointer, or call comm.RegisterCodec[%v] too", pointer, owner)
	case byPointer:
		owner = pointer
	}
	return fmt.Errorf("the field is unexported; export it, give its struct MarshalBinary and UnmarshalBinary methods, or have every rank call comm.RegisterCodec[%v](marshal, unmarshal)", owner)
}
