// The MPI twin of internal/launch/bench/measure: the same loops, constants and data,
// function for function. The reasons are given there; change both together.
// It is one translation unit, with a header for each job.
//
// Usage: twin [-line=PATH] CASE...   (see spec.LineFlag and spec.Case.String)
#define _POSIX_C_SOURCE 200809L
#include <fcntl.h>
#include <math.h>
#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "trial.h"

#include "data.h"

#include "collectives.h"
#include "faces.h"
#include "ghosts.h"
#include "messages.h"
#include "mix.h"
#include "onesided.h"
#include "requests.h"

#include "loop.h"

static const struct operation *find(const char *name) {
	static const struct operation *const tables[] = {messages, requested, faces, ghosts, oneSided, collectives, mix};
	for (size_t i = 0; i < sizeof tables / sizeof *tables; i++)
		for (const struct operation *each = tables[i]; each->name; each++)
			if (strcmp(each->name, name) == 0)
				return each;
	fail("no such operation", name);
}

// MPI has no buffers like comm.Alloc's, so that option changes nothing here.
static struct timing measure(const char *arg) {
	char name[32], options[8];
	double budget;
	if (sscanf(arg, "%31[^,],%d,%lf,%7s", name, &bytes, &budget, options) != 4)
		fail("not a benchmark case", arg);
	op = find(name);
	inLockstep = strchr(options, 'l');
	rewrites = strchr(options, 'w');
	rotates = strchr(options, 'r');
	timed = !op->messages || self == 0;
	root = 0;

	setLengths();
	grow(&src, &srcRoom, srcLen + wordSize);
	grow(&dst, &dstRoom, dstLen + wordSize);
	if (op->prepare)
		op->prepare();
	rewrite();
	memset(dst, 0, dstLen);

	struct timing timing = pass(budget);
	rewrite();
	rotate();
	op->call();
	if (!op->check())
		fail("wrong result", arg);
	if (op->finish)
		op->finish();
	return timing;
}

int main(int argc, char **argv) {
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &self);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
	if (self == 0)
		printf("{\"ranks\":%d}\n", size);
	left = (self + size - 1) % size;
	right = (self + 1) % size;
	counts = calloc(size, sizeof *counts);
	offsets = calloc(size, sizeof *offsets);
	if (!counts || !offsets)
		fail("out of memory", argv[0]);
	static const char lineFlag[] = "-line=";
	int first = 1;
	if (argc > first && strncmp(argv[first], lineFlag, strlen(lineFlag)) == 0)
		openLine(argv[first++] + strlen(lineFlag));
	if (argc > first)
		prepareClock();
	for (int i = first; i < argc; i++) {
		struct timing t = measure(argv[i]);
		if (self == 0)
			printf("{\"calls\":%lld,\"median_ns\":%.3f,\"slowest_mean_ns\":%.3f,\"mean_ns\":%.3f,"
			       "\"line_before_ns\":%.3f,\"line_after_ns\":%.3f}\n",
			       t.calls, t.median, t.slowest, t.mean, t.lineBefore, t.lineAfter);
	}
	MPI_Finalize();
	return 0;
}
