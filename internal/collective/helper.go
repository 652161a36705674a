package collective

import (
	"context"
	"fmt"
)

// A Helper is a public function that works by making other collectives. Errors and
// reports give its name in place of theirs, since it is the call that the user made.
// The zero Helper is none.
type Helper uint8

// helperNames is written only while packages are initialised.
var helperNames [1 << helperBits]string

// DeclareHelper is for a package-level variable. The number goes between ranks,
// which may run different programs, so it cannot depend on the order of declarations.
func DeclareHelper(number Helper, name string) Helper {
	if number == 0 || helperNames[number] != "" {
		panic(fmt.Sprintf("the helper %s cannot have the number %d", name, number))
	}
	helperNames[number] = name
	return number
}

// String is empty for none, and for one that this program lacks.
func (h Helper) String() string { return helperNames[h] }

type helperContext struct {
	context.Context
	helper Helper
}

// Within returns the context for h's collectives. If h runs inside another helper, that one keeps them.
func (h Helper) Within(ctx context.Context) context.Context {
	if HelperOf(ctx) != 0 {
		return ctx
	}
	return &helperContext{ctx, h}
}

// HelperOf finds the helper only in the very context that Within returned, so it costs other calls no search.
func HelperOf(ctx context.Context) Helper {
	if within, ok := ctx.(*helperContext); ok {
		return within.helper
	}
	return 0
}
