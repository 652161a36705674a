// Package datatype says how a Go type travels, and gives it a fingerprint that
// is the same, in any program, for types of the same structure. Plain values
// and slices of them travel as they lie in memory, and the rest through the codec.
package datatype

import (
	"fmt"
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
	// Element is set for a slice of plain values, which travels as those values.
	Element *Info

	// Half says whether it is a 16-bit float. That takes long to find, and calls the user's method.
	Half func() Half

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
	info := &Info{Type: t, Kind: t.Kind(), Size: int(t.Size()), Plain: plain(t)}
	info.Half = sync.OnceValue(func() Half { return HalfOf(t) })
	info.word = sys.TypeWord(reflect.Zero(reflect.PointerTo(t)).Interface())
	if t.Kind() == reflect.Slice && plain(t.Elem()) {
		info.Element = of(t.Elem())
	}
	info.ID = codec.Fingerprint(t) | 1
	byID.LoadOrStore(info.ID, info)
	all.Store(t, info)
	return info
}

// Find returns a type with this fingerprint, or nil if the program knows none.
func Find(id uint64) *Info {
	for _, v := range predeclared {
		if info := of(reflect.TypeOf(v)); info.ID == id {
			return info
		}
	}
	info, _ := byID.Load(id)
	found, _ := info.(*Info)
	return found
}

// Name is for errors about a type that came from another rank.
func Name(id uint64) string {
	if info := Find(id); info != nil {
		return info.Type.String()
	}
	return fmt.Sprintf("another type (fingerprint %016x)", id)
}

var predeclared = []any{
	false, "", int(0), int8(0), int16(0), int32(0), int64(0),
	uint(0), uint8(0), uint16(0), uint32(0), uint64(0), uintptr(0),
	float32(0), float64(0), complex64(0), complex128(0),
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
