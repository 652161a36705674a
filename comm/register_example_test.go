package comm_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/shmcomm/shmcomm/comm"
)

func ExampleRegister() {
	type Circle struct{ Radius float64 }
	run(2, func(ctx context.Context, world *comm.Comm) error {
		comm.Register[Circle]() // on every rank
		if world.Rank() == 1 {
			return comm.SendValue(ctx, world, []any{Circle{2}, &Circle{3}}, 0, 0)
		}
		shapes, _, err := comm.RecvValue[[]any](ctx, world, 1, 0)
		for _, shape := range shapes {
			fmt.Printf("%T %v\n", shape, shape)
		}
		return err
	})
	// Output:
	// comm_test.Circle {2}
	// *comm_test.Circle &{3}
}

// A strings.Builder has only unexported fields. For a protobuf message, the two
// functions would call proto.Marshal and proto.Unmarshal.
func ExampleRegisterCodec() {
	type Report struct {
		Step int
		Log  *strings.Builder
	}
	run(2, func(ctx context.Context, world *comm.Comm) error {
		comm.RegisterCodec( // on every rank
			func(b *strings.Builder) ([]byte, error) { return []byte(b.String()), nil },
			func(data []byte) (*strings.Builder, error) {
				b := new(strings.Builder)
				_, err := b.Write(data)
				return b, err
			})
		if world.Rank() == 1 {
			report := Report{Step: 40, Log: new(strings.Builder)}
			report.Log.WriteString("converged")
			return comm.SendValue(ctx, world, report, 0, 0)
		}
		report, _, err := comm.RecvValue[Report](ctx, world, 1, 0)
		fmt.Println(report.Step, report.Log)
		return err
	})
	// Output: 40 converged
}
