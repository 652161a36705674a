package checkpoint

import "reflect"

// view is the memory of v as a t, which must have the same layout.
func view(v reflect.Value, t reflect.Type) reflect.Value {
	return reflect.NewAt(t, v.Addr().UnsafePointer()).Elem()
}

// fieldOf is v.Field, except that an unexported one can be read and set too.
func fieldOf(v reflect.Value, i int) reflect.Value { return view(v.Field(i), v.Field(i).Type()) }

// bitsOf is a float as an unsigned integer. Value.Float would change a float32's signalling NaN.
func bitsOf(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Float32 {
		return view(v, reflect.TypeFor[uint32]())
	}
	return view(v, reflect.TypeFor[uint64]())
}

// partsOf is a complex number as an array of two floats.
func partsOf(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Complex64 {
		return view(v, reflect.TypeFor[[2]float32]())
	}
	return view(v, reflect.TypeFor[[2]float64]())
}
