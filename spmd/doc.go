// Package spmd has the chores of a program whose ranks all run the same code:
//
//   - sharing out work, ahead of time with [Divide] or on demand with [Map],
//     or with a [Pool] if the work must outlive panics and dead ranks;
//   - reading and writing text files in parallel, with [Lines] and [WriteFile];
//   - printing in a known order, with [Printf] and [PrintfFrom];
//   - deciding together, with [Any], [All], [Same] and [Agree];
//   - comparing the ranks' running times, with [Times].
//
// Every function that takes a communicator, except Lines, is a collective: all of
// its ranks must call it, in the same order as their other collectives.
package spmd
