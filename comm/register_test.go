package comm_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

// A protoMessage is laid out as generated code is: private state beside the fields.
type protoMessage struct {
	state struct {
		mu   sync.Mutex
		info *func()
	}
	Name string
}

func marshalProto(m *protoMessage) ([]byte, error) {
	m.state.mu.Lock()
	defer m.state.mu.Unlock()
	return []byte(m.Name), nil
}

func unmarshalProto(data []byte) (*protoMessage, error) {
	return &protoMessage{Name: string(data)}, nil
}

// A matrix has nothing exported, and no marshalers.
type matrix struct{ rows []string }

func marshalMatrix(m matrix) ([]byte, error) { return []byte(strings.Join(m.rows, ";")), nil }

func unmarshalMatrix(data []byte) (matrix, error) {
	return matrix{strings.Split(string(data), ";")}, nil
}

type square struct{ Side float64 }

func TestRegisteredTypesTravel(t *testing.T) {
	type model struct {
		Request *protoMessage
		Weights []*matrix
		Shapes  map[string]any
	}
	everywhere(t, func(r *rank) {
		comm.Register[square]()
		comm.RegisterCodec(marshalProto, unmarshalProto)
		comm.RegisterCodec(marshalMatrix, unmarshalMatrix)
		survives(r, &protoMessage{Name: "alone"}, 1)
		survives(r, matrix{[]string{"1 2", "2 1"}}, 1)
		survives(r, model{}, 1)
		survives(r, model{
			Request: &protoMessage{Name: "fit"},
			Weights: []*matrix{nil, {[]string{"3"}}},
			Shapes:  map[string]any{"value": square{1}, "pointer": &square{2}, "slice": []square{{3}}, "message": &protoMessage{}},
		}, 1)
		// Both have one string to show, but their codecs have nothing to do with each other.
		fails(errOf3(passOn[*matrix](r, &protoMessage{})), comm.ErrMismatch)
	})
}

func TestARefusalSaysHowToRegister(t *testing.T) {
	type stranger struct{ N int }
	type private struct{ notes []string }
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		fails(comm.SendValue(ctx, c, []any{&stranger{}}, 0, 0), comm.ErrInvalid, "comm.Register[comm_test.stranger]()")
		fails(comm.SendValue(ctx, c, &private{notes: nil}, 0, 0), comm.ErrInvalid, ".notes", "comm.RegisterCodec[*comm_test.private]")
		fails(errOf3(comm.RecvValue[private](ctx, c, 0, 0)), comm.ErrInvalid, "comm.RegisterCodec[comm_test.private]")
		return nil
	})
}

func TestAMistakenRegistrationPanics(t *testing.T) {
	comm.Register[square]()
	comm.RegisterCodec(marshalMatrix, unmarshalMatrix)
	type square struct{ Side float64 }
	for _, test := range []struct {
		want     string
		register func()
	}{
		{"already registered as", comm.Register[square]},
		{"must not be nil", func() { comm.RegisterCodec(nil, unmarshalMatrix) }},
		{"must not be nil", func() { comm.RegisterCodec(marshalMatrix, nil) }},
		{"another codec", registerIdleCodec[matrix]},
		{"pointer-free", registerIdleCodec[particle]},
		{"pointer-free", registerIdleCodec[[]particle]},
		{"needs no codec", registerIdleCodec[[]string]},
		{"needs no codec", registerIdleCodec[error]},
		{"needs no codec", registerIdleCodec[time.Time]},
	} {
		func() {
			defer func() {
				if err, _ := recover().(error); !errors.Is(err, comm.ErrInvalid) || !strings.Contains(err.Error(), test.want) {
					t.Errorf("got the panic %v, want %q", err, test.want)
				}
			}()
			test.register()
		}()
	}
}

func registerIdleCodec[T any]() {
	comm.RegisterCodec(func(T) ([]byte, error) { return nil, nil }, func([]byte) (zero T, _ error) { return zero, nil })
}

// A latecomer gets its codec only after it has been used.
type latecomer struct{ Text string }

var latecomerUsed = false

func TestACodecMayComeAfterItsTypeWasUsed(t *testing.T) {
	if latecomerUsed {
		t.Skip("a codec cannot be taken back, so this runs once in a process")
	}
	latecomerUsed = true
	commtest.RunHosts(t, "AABB", func(ctx context.Context, c *comm.Comm) error {
		sent := []latecomer{{"plain"}}
		equal(must(coll.BcastValue(ctx, c, sent, 0))[0].Text, "plain")
		ok(comm.SendValue(ctx, c, sent, c.Rank(), 0))
		ok(coll.Barrier(ctx, c))

		comm.RegisterCodec(
			func(l latecomer) ([]byte, error) { return []byte(l.Text), nil },
			func(data []byte) (latecomer, error) { return latecomer{"coded " + string(data)}, nil })
		equal(must(coll.BcastValue(ctx, c, sent, 0))[0].Text, "coded plain")
		fails(errOf3(comm.RecvValue[[]latecomer](ctx, c, c.Rank(), 0)), comm.ErrMismatch, "latecomer")
		return nil
	})
}

func TestGatheredErrorsArrive(t *testing.T) {
	type outcome struct {
		N   int
		Err error
	}
	commtest.RunHosts(t, "AABB", func(ctx context.Context, c *comm.Comm) error {
		errs := []error{
			nil,
			errors.New("diverged"),
			&fs.PathError{Op: "open", Path: "input", Err: fs.ErrNotExist},
			comm.Send(ctx, c, []int{1}, -1, 0),
		}
		all, err := coll.GatherValue(ctx, c, outcome{c.Rank(), errs[c.Rank()]}, 0)
		for rank, got := range all {
			equal(got.N, rank)
			equal(fmt.Sprint(got.Err), fmt.Sprint(errs[rank]))
			equal(errors.Is(got.Err, fs.ErrNotExist), rank == 2)
			equal(errors.Is(got.Err, comm.ErrInvalid), rank == 3)
		}
		equal(must(coll.BcastValue(ctx, c, context.Canceled, 1)), context.Canceled)
		return err
	})
}
