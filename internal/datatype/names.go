package datatype

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/shmcomm/shmcomm/internal/datatype/codec"
)

// Find returns a type with this fingerprint, or nil if the program knows none.
func Find(id uint64) *Info {
	for _, v := range predeclared {
		if info := of(reflect.TypeOf(v)); info.ID == id {
			return info
		}
	}
	if info, ok := byID.Load(id); ok {
		return info.(*Info)
	}
	return findQualified(id)
}

var predeclared = []any{
	false, "", int(0), int8(0), int16(0), int32(0), int64(0),
	uint(0), uint8(0), uint16(0), uint32(0), uint64(0), uintptr(0),
	float32(0), float64(0), complex64(0), complex128(0),
}

// Name is for errors about a type that came from another rank.
func Name(id uint64) string {
	if info := Find(id); info != nil {
		return info.Type.String()
	}
	for _, format := range []Half{Float16, BFloat16} {
		if format.Fingerprint()|1 == id {
			return format.String()
		}
	}
	return fmt.Sprintf("another type (fingerprint %016x)", id)
}

// Difference returns lines to end an error about two types, where their names do not show how they differ.
func Difference(a, b uint64) string {
	if a == b || a == 0 || b == 0 {
		return ""
	}
	var lines string
	for _, id := range []uint64{a, b} {
		info := Find(id)
		if info == nil {
			continue
		}
		t := info.Type
		if qualified, ok := t.(qualifiedType); ok {
			t = qualified.Type
		}
		structure := codec.Structure(t)
		line := fmt.Sprintf("\n  %s is %s", t, structure)
		if line == lines {
			return "" // only the further arguments differ
		}
		if strings.Contains(structure, "struct{") || HalfOf(t) == NotHalf && strings.Contains(structure, "float16") {
			lines += line
		}
	}
	if lines != "" && codec.SameLayout(a, b) {
		lines += "\n  the two are laid out alike, but differ in the names or order of their fields, or in the format of a 16-bit float"
	}
	return lines
}
