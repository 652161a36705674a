package rma

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/engine"
)

// An origin checks its own bounds, so only a broken one sends these. This one takes its
// elements for bytes, unless the case gives their size, so that it can send any offset.
func TestTargetChecksWhatComesOverTheWire(t *testing.T) {
	const size = 64
	ones := func(n int) []byte { return bytes.Repeat([]byte{1}, n) }
	for name, test := range map[string]struct {
		op          op
		element, at int
		data        []byte
	}{
		"put past the end":        {opPut, 1, size - 7, ones(8)},
		"long put":                {opPut, 1, 0, ones(engine.DefaultSizes.EagerRemote + 1)},
		"get past the end":        {opGet, 1, 1, make([]byte, size)},
		"long get":                {opGet, 1, 0, make([]byte, engine.DefaultSizes.EagerRemote+1)},
		"negative offset":         {opPut, 1, -8, ones(8)},
		"offset that overflows":   {opGet, 1, math.MaxInt, make([]byte, 8)},
		"add at the end":          {opAdd, 8, size / 8, nil},
		"swap of half an element": {opCompareAndSwap, 4, 0, nil},
		"add with a body":         {opAdd, 8, 0, ones(8)},
		"unaligned accumulate":    {opAccumulate, 1, 4, ones(8)},
		"part of an element":      {opAccumulate, 1, 0, ones(12)},
		"accumulate past the end": {opAccumulate, 1, 8, ones(size)},
		"no such operation":       {ops, 8, 0, nil},
	} {
		t.Run(name, func(t *testing.T) {
			opened := make(chan struct{})
			commtest.Try(t, "AB", func(ctx context.Context, c *comm.Comm) error {
				w, err := New[int64](ctx, c, size/8)
				if c.Rank() == 1 {
					close(opened)
				}
				if err != nil {
					t.Error(err)
					return nil
				}
				if <-opened; c.Rank() == 0 {
					w.element = test.element
					a := access{op: test.op, span: span{1, test.at, max(len(test.data)/test.element, 1)}, data: test.data, operands: [2]uint64{1, 1}}
					if _, err := (*window)(w).tryAfar(ctx, "access", &a); !errors.Is(err, comm.ErrPeerGone) {
						t.Errorf("the origin got %v", err)
					}
					return nil
				}
				if _, err := comm.Recv(ctx, c, []int{0}, 0, 0); err == nil || !strings.Contains(err.Error(), "was cut off") {
					t.Errorf("the target got %v", err)
				}
				if around := w.region.Data; slices.Max(around) != 0 {
					t.Errorf("the memory has changed: %v", w.Local())
				}
				return nil
			})
		})
	}
}
