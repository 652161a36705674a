package grid_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/grid"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func asFloat(i int) float64 { return float64(i) }

func TestLargeFacesAndCopies(t *testing.T) {
	shape, all := []int{2, 300, 310}, []bool{true, true, true}
	for _, hosts := range []string{"AA", "AB"} {
		commtest.RunHosts(t, hosts, func(ctx context.Context, c *comm.Comm) error {
			one := must(newSample(ctx, c, grid.Config{Shape: shape, Ranks: []int{2, 1, 1}, Periodic: all}, 1, asFloat))
			other := must(newSample(ctx, c, grid.Config{Shape: shape, Ranks: []int{1, 1, 2}}, 0, asFloat))
			one.fill(block)
			return cmp.Or(one.Exchange(ctx, grid.Corners), one.check("Exchange", corners), grid.Copy(ctx, other.Field, one.Field), other.check("Copy", block))
		})
	}
}

func TestRanksThatDisagreeGetAMismatch(t *testing.T) {
	type fields struct {
		thin, deep, columns, lopsided *grid.Field[float64]
		ints                          *grid.Field[int64]
	}
	type call func(context.Context, fields) error
	exchange := func(ctx context.Context, f fields) error { return f.thin.Exchange(ctx, grid.Faces) }
	read := func(ctx context.Context, f fields) error { return f.thin.ReadFile(ctx, "none") }
	type dispute struct {
		first, second call
		text          string
	}
	disputes := []dispute{
		{exchange, func(ctx context.Context, f fields) error { return f.thin.Exchange(ctx, grid.Corners) }, "rank 1 called grid.Exchange(1 × float64, Corners)"},
		{exchange, func(ctx context.Context, f fields) error { return f.deep.Exchange(ctx, grid.Faces) }, "rank 1 called grid.Exchange(2 × float64, Faces)"},
		{exchange, func(ctx context.Context, f fields) error { return f.ints.Exchange(ctx, grid.Faces) }, "1 × int64"},
		{exchange, func(ctx context.Context, f fields) error { return f.lopsided.Exchange(ctx, grid.Faces) }, "(1 × float64, Faces, depths [1 0])"},
		{exchange, func(ctx context.Context, f fields) error { return f.thin.Reduce(ctx, grid.Faces, coll.Sum) }, "rank 1 called grid.Reduce(1 × float64, Faces, Sum)"},
		{exchange, read, "rank 1 called grid.ReadFile"},
		{
			func(ctx context.Context, f fields) error { return grid.Copy(ctx, f.thin, f.columns) },
			func(ctx context.Context, f fields) error { return grid.Copy(ctx, f.columns, f.thin) },
			"rank 0 called grid.Copy(64 × float64, to 8 × 8 cells on 2 × 1 ranks",
		},
	}
	for _, wait := range waits {
		started := func(ctx context.Context, f fields) error { return wait(ctx, f.thin.Iexchange(grid.Faces)) }
		disputes = append(disputes, dispute{started, read, "rank 0 called grid.Iexchange"}, dispute{started, exchange, "rank 0 called grid.Iexchange"})
	}
	for _, hosts := range []string{"AA", "AB"} {
		for _, d := range disputes {
			commtest.RunHosts(t, hosts, func(ctx context.Context, c *comm.Comm) error {
				g := must(grid.New(ctx, c, grid.Config{Shape: []int{8, 8}}))
				columns := must(grid.New(ctx, c, grid.Config{Shape: []int{8, 8}, Ranks: []int{1, 2}}))
				f := fields{must(grid.NewField[float64](g, 1)), must(grid.NewField[float64](g, 2)), must(grid.NewField[float64](columns, 0)), must(grid.NewField[float64](g, 1, 0)), must(grid.NewField[int64](g, 1))}
				wantError(t, []call{d.first, d.second}[c.Rank()](ctx, f), comm.ErrMismatch, d.text)
				return coll.Barrier(ctx, c)
			})
		}
	}
}

// With no ghosts the other rank sends nothing, so only a question can find the mistake.
func TestSilentDisagreementIsFoundByEveryWayOfWaiting(t *testing.T) {
	for _, wait := range waits {
		commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
			err := wait(ctx, newField[int](ctx, c, 1-c.Rank(), 8).Iexchange(grid.Faces))
			if c.Rank() == 0 {
				wantError(t, err, comm.ErrMismatch, "grid.Iexchange: ", "0 × int")
			}
			return coll.Barrier(ctx, c)
		})
	}
}

func TestAFailureOnOneRankReachesAll(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for text, mistake := range map[string]func(context.Context, *grid.Grid, *grid.Field[int]) error{
		"reach is 2": func(ctx context.Context, _ *grid.Grid, f *grid.Field[int]) error {
			return f.Exchange(ctx, 2)
		},
		"operator is nil": func(ctx context.Context, _ *grid.Grid, f *grid.Field[int]) error {
			return f.Reduce(ctx, grid.Faces, nil)
		},
		"len(Data) is 1": func(ctx context.Context, _ *grid.Grid, f *grid.Field[int]) error {
			f.Data = f.Data[:1]
			return f.Exchange(ctx, grid.Faces)
		},
		"NewField": func(ctx context.Context, _ *grid.Grid, f *grid.Field[int]) error {
			return grid.Copy(ctx, f, nil)
		},
		"canceled": func(_ context.Context, _ *grid.Grid, f *grid.Field[int]) error {
			return f.Exchange(ended, grid.Faces)
		},
		"closed": func(ctx context.Context, g *grid.Grid, f *grid.Field[int]) error {
			return cmp.Or(g.Close(), f.Exchange(ctx, grid.Faces))
		},
	} {
		commtest.RunHosts(t, "AABB", func(ctx context.Context, c *comm.Comm) error {
			g := must(grid.New(ctx, c, grid.Config{Shape: []int{8}}))
			f := must(grid.NewField[int](g, 1))
			err := coll.Barrier(ctx, c)
			if c.Rank() == 0 {
				err = mistake(ctx, g, f)
			}
			_ = coll.Barrier(ctx, c) // if this fails, so does the last
			for err == nil {
				err = f.Exchange(ctx, grid.Faces)
			}
			wantError(t, err, nil, text)
			return coll.Barrier(ctx, c)
		})
	}
}

func TestCopyRefusesFieldsThatDoNotGoTogether(t *testing.T) {
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		// A rank may hear of the other's mistake before it finds its own, so only the text is certain.
		fresh := func() *grid.Field[int] { return newField[int](ctx, c, 0, 4, 4) }
		wantError(t, grid.Copy(ctx, fresh(), newField[int](ctx, c, 0, 4, 5)), nil, "4 × 5")
		wantError(t, grid.Copy(ctx, fresh(), newField[int](ctx, must(c.Split(ctx, 0, -c.Rank())), 0, 4, 4)), nil, "same ranks")
		dst, src := fresh(), fresh()
		dst.Data = src.Data
		wantError(t, grid.Copy(ctx, dst, src), nil, "overlap")
		g := must(grid.New(ctx, c, grid.Config{Shape: []int{4, 4}}))
		if err := cmp.Or(coll.Barrier(ctx, c), g.Close()); err != nil {
			return err
		}
		wantError(t, grid.Copy(ctx, fresh(), must(grid.NewField[int](g, 0))), nil, "closed")
		return nil
	})
}

func TestIexchangeIsARequestLikeAnyOther(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		s := must(newSample(ctx, c, grid.Config{Shape: []int{6, 6}, Ranks: []int{1, 2}}, 1, asFloat))
		s.fill(block)
		if c.Rank() == 1 {
			must(comm.Recv(ctx, c, []int{0}, 0, 0))
			return cmp.Or(comm.WaitAll(ctx, s.Iexchange(grid.Faces)), s.check("Iexchange", faces), coll.Barrier(ctx, c))
		}
		r := s.Iexchange(grid.Faces)
		r.Cancel()
		_, err := r.Wait(ended)
		wantError(t, err, context.Canceled, "comm.Wait")
		if _, done, err := r.Test(); done || err != nil {
			t.Errorf("it ended alone: %v", err)
		}

		var reporting sync.WaitGroup
		reporting.Go(func() { // the other rank starts only once this one's wait shows in a report
			for shown := false; !shown; runtime.Gosched() {
				waits, _ := (*collective.Comm)(c).Group().State()
				shown = slices.ContainsFunc(waits, func(w collective.Wait) bool {
					return w.Call == "Wait for grid.Iexchange" && w.Group == "world.grid" && w.Peer == 1
				})
			}
			comm.Isend(c, []int{0}, 1, 0)
		})
		must(r.Wait(ctx))
		reporting.Wait()
		_, err = r.Wait(ctx)
		wantError(t, err, comm.ErrInvalid, "already been reported")
		return cmp.Or(s.check("Iexchange", faces), coll.Barrier(ctx, c))
	})
}

func TestAFieldHasOneExchangeAtATime(t *testing.T) {
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		f := newField[int](ctx, c, 1, 4)
		wantError(t, comm.WaitAll(ctx, f.Iexchange(grid.Faces), f.Iexchange(grid.Faces)), comm.ErrInvalid, "has not been waited for")
		return nil
	})
}

func TestAFieldIsNotReducedWhileItsGhostsAreBeingFilled(t *testing.T) {
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		f := newField[int](ctx, c, 1, 4)
		must(f.Iexchange(grid.Faces).Wait(ctx))
		if err := f.Reduce(ctx, grid.Faces, coll.Sum); err != nil {
			return err
		}
		r := f.Iexchange(grid.Faces)
		wantError(t, f.Reduce(ctx, grid.Faces, coll.Sum), comm.ErrInvalid, "has not been waited for")
		return comm.WaitAll(ctx, r)
	})
}

func TestHundredsOfExchangesMayBePending(t *testing.T) {
	commtest.RunHosts(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
		g := must(grid.New(ctx, c, grid.Config{Shape: []int{3}, Periodic: []bool{true}}))
		fields, requests := make([]*grid.Field[int], 200), make([]comm.Request, 200)
		for i := range fields {
			fields[i] = must(grid.NewField[int](g, 1))
			fields[i].Data[1] = 3*i + c.Rank()
			requests[len(fields)-1-i] = fields[i].Iexchange(grid.Faces)
		}
		err := comm.WaitAll(ctx, requests...)
		for i, f := range fields {
			if f.Data[0] != 3*i+(c.Rank()+2)%3 || f.Data[2] != 3*i+(c.Rank()+1)%3 {
				return errors.Join(err, fmt.Errorf("field %d has %v", i, f.Data))
			}
		}
		return err
	})
}

// The faces are far more than a lane or a socket holds, and rank 0 makes no call until rank 1 has them.
func TestIexchangeMovesWhileTheProgramComputes(t *testing.T) {
	for _, hosts := range []string{"AA", "AB"} {
		received := make(chan struct{})
		commtest.RunHosts(t, hosts, func(ctx context.Context, c *comm.Comm) error {
			g := must(grid.New(ctx, c, grid.Config{Shape: []int{2, 1000, 1000}, Ranks: []int{2, 1, 1}}))
			f := must(grid.NewField[int](g, 1))
			f.Data[f.Index(c.Rank(), 999, 999)] = 7
			r := f.Iexchange(grid.Faces)
			if c.Rank() == 0 {
				<-received
			}
			_, err := r.Wait(ctx)
			if c.Rank() == 1 {
				close(received)
			}
			if got := f.Data[f.Index(1-c.Rank(), 999, 999)]; got != 7 {
				t.Errorf("the last ghost is %d", got)
			}
			return err
		})
	}
}

func TestRepeatedCallsDoNotAllocate(t *testing.T) {
	if jobtest.Race {
		t.Skip("the race detector allocates")
	}
	t.Setenv("SHMCOMM_ENCRYPT", "off") // crypto/tls allocates
	const rounds = 200
	for _, hosts := range []string{"AA", "AB"} {
		commtest.RunHosts(t, hosts, func(ctx context.Context, c *comm.Comm) error {
			config := grid.Config{Shape: []int{32, 32, 64}, Ranks: []int{1, 1, 2}, Periodic: []bool{true, true, true}}
			slabs := grid.Config{Shape: config.Shape, Ranks: []int{2, 1, 1}}
			f, other := must(grid.NewField[float64](must(grid.New(ctx, c, config)), 1)), must(grid.NewField[float64](must(grid.New(ctx, c, slabs)), 0))
			var err error
			round := func() {
				_, waitErr := f.Iexchange(grid.Corners).Wait(ctx)
				err = cmp.Or(err, waitErr, f.Exchange(ctx, grid.Faces), f.Reduce(ctx, grid.Corners, coll.Max), grid.Copy(ctx, other, f), grid.Copy(ctx, other, other))
				f.Data[f.Index(0, 0, 32*c.Rank())]++
			}
			if c.Rank() == 1 {
				for range rounds {
					round()
				}
			} else if n := jobtest.LeastAllocations(rounds, round); n > 0 {
				t.Errorf("on %s: %v allocations in each round", hosts, n)
			}
			return err
		})
	}
}

// BenchmarkExchange is two goroutines' exchange of one face each.
func BenchmarkExchange(b *testing.B) {
	for _, n := range []int{32, 128} {
		for axis, name := range map[int]string{0: "slowest", 2: "fastest"} {
			b.Run(fmt.Sprint(n, "/", name), func(b *testing.B) {
				config := grid.Config{Shape: []int{n, n, n}, Ranks: []int{1, 1, 1}}
				config.Shape[axis], config.Ranks[axis] = 2*n, 2
				commtest.Run(b, 2, func(ctx context.Context, c *comm.Comm) error {
					f := must(grid.NewField[float64](must(grid.New(ctx, c, config)), 1))
					clear(f.Data)
					err, start := f.Exchange(ctx, grid.Faces), time.Now()
					for i := 0; i < b.N && err == nil; i++ {
						err = f.Exchange(ctx, grid.Faces)
					}
					if c.Rank() == 0 {
						b.ReportMetric(float64(time.Since(start))/float64(b.N), "ns/op")
					}
					return err
				})
			})
		}
	}
}

// Faces across the fastest axis go in many parts, those of both sides in turn.
func TestLargeStridedFaces(t *testing.T) {
	config := grid.Config{Shape: []int{90, 100, 9}, Ranks: []int{1, 1, 0}, Periodic: []bool{true, false, true}}
	for _, hosts := range []string{"AA", "AAA", "AAB"} {
		commtest.RunHosts(t, hosts, func(ctx context.Context, c *comm.Comm) error {
			s := must(newSample(ctx, c, config, 2, asFloat))
			s.fill(block)
			return cmp.Or(s.Exchange(ctx, grid.Corners), s.check("Exchange", corners))
		})
	}
}

// A rank recalls only its last 64 calls, and a pending exchange may be older on either side.
func TestSilentDisagreementIsFoundHoweverLongAgo(t *testing.T) {
	for _, later := range [][2]int{{0, 100}, {100, 0}, {100, 100}} {
		for _, wait := range waits {
			commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
				g := must(grid.New(ctx, c, grid.Config{Shape: []int{8}}))
				r := must(grid.NewField[int](g, 1-c.Rank())).Iexchange(grid.Faces)
				silent := must(grid.NewField[int](g, 0))
				var err error
				for range later[c.Rank()] {
					err = cmp.Or(err, silent.Exchange(ctx, grid.Faces))
				}
				if err := cmp.Or(err, coll.Barrier(ctx, c)); err != nil {
					return err
				}
				if err := wait(ctx, r); c.Rank() == 0 {
					wantError(t, err, comm.ErrMismatch, "rank 0 called grid.Iexchange")
				}
				return coll.Barrier(ctx, c)
			})
		}
	}
}
