package engine

import (
	"fmt"
	"strings"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// A Call is the signature of a collective. It goes with every piece of the
// collective's data, and nothing is used unless it equals the reader's own.
type Call struct {
	Seq    uint64 // counts the group's collectives, from 1
	Type   uint64 // 0 if it has none
	Count  int64  // of elements; NoCount where ranks may differ
	Root   int32  // or NoRoot
	Kind   Kind
	Op     reduce.Code
	Forced uint16 // ranks that force different algorithms cannot work together
}

// What a Call holds where it has no such thing.
const (
	NoCount = -1
	NoRoot  = -1
)

// String gives the call as in "Reduce(1024 × float64, Sum, root 0)".
func (c Call) String() string {
	var arguments []string
	if c.Type != 0 && c.Count != NoCount {
		arguments = append(arguments, fmt.Sprintf("%d × %s", c.Count, datatype.Name(c.Type)))
	} else if c.Type != 0 {
		arguments = append(arguments, datatype.Name(c.Type))
	}
	if c.Op != reduce.None {
		arguments = append(arguments, c.Op.String())
	}
	if c.Root != NoRoot {
		arguments = append(arguments, fmt.Sprintf("root %d", c.Root))
	}
	text := fmt.Sprintf("%s(%s)", c.Kind, strings.Join(arguments, ", "))
	if c.Forced != 0 {
		text += fmt.Sprintf(" with SHMCOMM_ALGORITHM set (%#x)", c.Forced)
	}
	return text
}

// amount gives a number of bytes in the call's elements, where it can.
func (c Call) amount(size int) string {
	if info := datatype.Find(c.Type); info != nil && info.Plain && info.Size > 0 {
		return fmt.Sprintf("%d × %s", size/info.Size, info.Type)
	}
	return fmt.Sprintf("%d bytes", size)
}
