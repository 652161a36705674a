// Package datatype says how a Go type travels, and gives it a fingerprint that
// is the same, in any program, for types of the same structure: that includes
// the names of fields and the formats of floats, but not the names of types. Plain values
// and slices of them travel as they lie in memory, and the rest through the codec.
package datatype

import (
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/datatype/codec"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Info describes one type. It never changes once made.
type Info struct {
	Type  reflect.Type
	Kind  reflect.Kind
	Size  int
	ID    uint64 // the fingerprint; always odd
	Plain bool   // pointer-free, so its bytes are its value
	Half  Half
	// Element is set for a slice of plain values, which travels as those values.
	Element *Info

	word uintptr
}

var (
	// recent is a cache in front of all, which answers nearly every look-up with one load.
	recent [256]atomic.Pointer[Info]
	all    sync.Map // reflect.Type → *Info
	byID   sync.Map // ID → the first *Info with it

	// registering is read-locked to fill the caches, and locked to add a codec, which
	// changes fingerprints. So none that is out of date is cached afterwards.
	registering sync.RWMutex
)

// Of describes T.
func Of[T any]() *Info {
	word := sys.TypeWord((*T)(nil))
	slot := &recent[uint64(word)*0x9e3779b97f4a7c15>>56]
	if info := slot.Load(); info != nil && info.word == word {
		return info
	}
	return fill(slot, reflect.TypeFor[T]())
}

func fill(slot *atomic.Pointer[Info], t reflect.Type) *Info {
	registering.RLock()
	defer registering.RUnlock()
	info := of(t)
	slot.Store(info)
	return info
}

// RegisterCodec makes T travel through the two functions, also in types that
// have been described already.
func RegisterCodec[T any](marshal func(T) ([]byte, error), unmarshal func([]byte) (T, error)) error {
	registering.Lock()
	defer registering.Unlock()
	added, err := codec.RegisterCodec(marshal, unmarshal)
	if added {
		forgetEncoded()
	}
	return err
}

// forgetEncoded drops the Info of every type that may hold one with a codec.
func forgetEncoded() {
	for t, cached := range all.Range {
		if info := cached.(*Info); !info.Plain && info.Element == nil {
			all.Delete(t)
		}
	}
	for i := range recent {
		recent[i].Store(nil)
	}
}

// of needs registering read-locked, unless no codec can change t.
func of(t reflect.Type) *Info {
	if info, ok := all.Load(t); ok {
		return info.(*Info)
	}
	info := &Info{Type: t, Kind: t.Kind(), Size: int(t.Size()), Plain: plain(t), Half: HalfOf(t)}
	info.word = sys.TypeWord(reflect.Zero(reflect.PointerTo(t)).Interface())
	if t.Kind() == reflect.Slice && plain(t.Elem()) {
		info.Element = of(t.Elem())
	}
	info.ID = codec.Fingerprint(t) | 1
	byID.LoadOrStore(info.ID, info)
	all.Store(t, info)
	return info
}

func plain(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return plain(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if !plain(field.Type) {
				return false
			}
		}
		return true
	default:
		return t.Kind() >= reflect.Bool && t.Kind() <= reflect.Complex128
	}
}
