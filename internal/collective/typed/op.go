package typed

import (
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// reducer is what a coll.Op returns.
type reducer[T any] interface {
	~struct {
		Code     reduce.Code
		Combiner reduce.Combiner[T]
	}
}

// Bind makes bound the byte form of a coll.Op. For a nil op its Code stays None, which a call refuses.
func Bind[T any, R reducer[T]](bound *reduce.Op, op func() R) {
	if op != nil {
		reduce.Reducer[T](op()).Bind(bound, datatype.Of[T]())
	}
}
