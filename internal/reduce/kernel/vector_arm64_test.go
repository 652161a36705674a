package kernel

import (
	_ "embed"
	"path"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"unsafe"
)

//go:embed neon_arm64.s
var assembly string

// Comparing results cannot show this, since the Go loops give the same ones.
func TestNEONIsInUse(t *testing.T) {
	if Name() != "NEON" {
		t.Errorf("Name() = %q", Name())
	}
	leftToGo := map[reflect.Kind]bool{ // for Prod
		reflect.Int: true, reflect.Int64: true, reflect.Uint: true, reflect.Uint64: true, reflect.Uintptr: true,
		reflect.Complex64: true, reflect.Complex128: true,
	}
	srcs := buffers(6, 3*vectorBytes)
	for kind := range kindCount {
		for op := range opCount {
			k := For(op, kind)
			if k == nil || op == Prod && leftToGo[kind] {
				continue
			}
			name := runtime.FuncForPC(reflect.ValueOf(k.wide).Pointer()).Name()
			if !strings.Contains(assembly, "TEXT ·"+strings.TrimPrefix(path.Base(name), "kernel.")+"(SB)") {
				t.Errorf("%v, op %d: the wide pass %q is not assembly", kind, op, name)
			}
			wideOnly := Kernel{wide: k.wide, loop: func(_, _, _, _, _ unsafe.Pointer, n int) {
				t.Errorf("%v, op %d: %d bytes went to the Go loop", kind, op, n)
			}}
			wideOnly.Apply(srcs[0], srcs[0], srcs[1])
			wideOnly.Fold(srcs[0], srcs)
		}
	}
}
