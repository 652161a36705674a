package job

import "context"

type abortKey struct{}

// EndingOnAbort marks the context of a rank's program, which ends only once the job has.
func EndingOnAbort(ctx context.Context) context.Context {
	return context.WithValue(ctx, abortKey{}, ctx.Done())
}

// Outlives reports whether ctx is sure not to end before the job does.
func Outlives(ctx context.Context) bool {
	done := ctx.Done()
	return done == nil || ctx.Value(abortKey{}) == done
}
