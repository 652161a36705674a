package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/halo"
)

const (
	tolerance = 1e-10 // of the residual, relative to A·1
	// worstError is the furthest from 1 that still counts as a solution. A small
	// residual alone proves nothing if the matrix is singular, or nearly so.
	worstError = 0.01
)

// errUnsolved arises on all ranks at once, since a reduction gives them all the same bits.
var errUnsolved = errors.New("no solution")

// A solver holds one rank's rows. Its vectors are cut in the same way.
type solver struct {
	world *comm.Comm
	rows  matrix
	plan  *halo.Plan
	used  []float64 // the elements of a vector that the rows use
}

type result struct {
	iterations         int
	residual, maxError float64
}

// newSolver takes the rows from first on, and makes each entry's column its place in used.
func newSolver(ctx context.Context, world *comm.Comm, rows matrix, first int) (*solver, error) {
	var owned, columns []int
	places := map[int]int{}
	for i, row := range rows {
		owned = append(owned, first+i)
		for j, e := range row {
			if _, known := places[e.column]; !known {
				places[e.column], columns = len(columns), append(columns, e.column)
			}
			row[j].column = places[e.column]
		}
	}
	plan, err := halo.New(ctx, world, owned, columns)
	return &solver{world, rows, plan, make([]float64, len(columns))}, err
}

// multiply sets dst to A·x, and returns the dot product of x and dst.
func (s *solver) multiply(ctx context.Context, dst, x []float64) (float64, error) {
	if err := halo.Update(ctx, s.plan, s.used, x); err != nil {
		return 0, err
	}
	s.rows.multiply(dst, s.used)
	return s.dot(ctx, x, dst)
}

func (s *solver) dot(ctx context.Context, x, y []float64) (float64, error) {
	sum := 0.0
	for i := range x {
		sum += x[i] * y[i]
	}
	return coll.AllreduceValue(ctx, s.world, sum, coll.Sum)
}

// residual sets r to b - A·x, and returns its squared length.
func (s *solver) residual(ctx context.Context, r, b, x []float64) (float64, error) {
	if _, err := s.multiply(ctx, r, x); err != nil {
		return 0, err
	}
	for i := range r {
		r[i] = b[i] - r[i]
	}
	return s.dot(ctx, r, r)
}

func (s *solver) solve(ctx context.Context, limit int) (res result, err error) {
	n := len(s.rows)
	x, b, r := make([]float64, n), make([]float64, n), make([]float64, n)
	s.rows.multiply(b, slices.Repeat([]float64{1}, len(s.used)))
	bb, err := s.dot(ctx, b, b)
	if err != nil {
		return res, err
	}
	if !(bb > 0) || math.IsInf(bb, 0) {
		return res, fmt.Errorf("%w: A·1 has length %g, so the matrix is singular or needs scaling", errUnsolved, bb)
	}
	// The residual that the iteration carries drifts from the true one, so only a
	// fresh one may end the search.
	for {
		rr, err := s.residual(ctx, r, b, x)
		if err != nil {
			return res, err
		}
		res.residual = math.Sqrt(rr / bb)
		if res.residual <= tolerance {
			break
		}
		if res.iterations == limit {
			return res, fmt.Errorf("%w: the residual is still %.1e after %d iterations; -iterations allows more", errUnsolved, res.residual, limit)
		}
		steps, err := s.iterate(ctx, x, r, rr, tolerance*tolerance*bb, limit-res.iterations)
		if err != nil {
			return res, err
		}
		res.iterations += steps
	}
	for _, v := range x {
		res.maxError = max(res.maxError, math.Abs(v-1))
	}
	res.maxError, err = coll.AllreduceValue(ctx, s.world, res.maxError, coll.Max)
	if err == nil && res.maxError > worstError {
		err = fmt.Errorf("%w: the residual is %.1e but x is %.1e away from 1, so the matrix is singular or too ill-conditioned",
			errUnsolved, res.residual, res.maxError)
	}
	return res, err
}

// iterate improves x, whose residual is r with squared length rr, until that is
// down to goal. It takes from 1 to limit steps, and returns how many.
func (s *solver) iterate(ctx context.Context, x, r []float64, rr, goal float64, limit int) (int, error) {
	p, ap := slices.Clone(r), make([]float64, len(r))
	for step := 1; ; step++ {
		curvature, err := s.multiply(ctx, ap, p)
		if err != nil {
			return step, err
		}
		if !(curvature > 0) || math.IsInf(curvature, 0) {
			return step, fmt.Errorf("%w: p·A·p came to %g, so the matrix is not positive definite or needs scaling", errUnsolved, curvature)
		}
		alpha := rr / curvature
		for i := range x {
			x[i] += alpha * p[i]
			r[i] -= alpha * ap[i]
		}
		next, err := s.dot(ctx, r, r)
		if err != nil || next <= goal || step == limit {
			return step, err
		}
		beta := next / rr
		for i := range p {
			p[i] = r[i] + beta*p[i]
		}
		rr = next
	}
}
