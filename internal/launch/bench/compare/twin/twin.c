// The MPI twin of internal/launch/bench/measure: the same loops, constants and data,
// function for function. The reasons are given there; change both together.
//
// Usage: twin CASE...   (see spec.Case.String)
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
	blocksInBudget = 20,
	warmupShare = 4,
	minBlocks = 3,
	maxGrowth = 16,
	maxBatch = 1 << 24,
	maxLockstep = 4096,
	maxSamples = 1 << 20,
	alignment = 4096,
	wordSize = 8,
};
static const uint64_t seedFactor = 0x9e3779b97f4a7c15;
static const uint64_t wordStep = 0xd1342543de82ef95;

struct operation {
	const char *name;
	bool pairwise, sums, wideSrc, wideDst;
	void (*call)(void);
	bool (*check)(void);
};

// Kept from case to case.
static int self, size;
static uint64_t stamp;
static double clockCost, times[maxLockstep + 1], samples[maxSamples + maxLockstep];
static unsigned char *src, *dst;
static size_t srcRoom, dstRoom;

// The case under way.
static const struct operation *op;
static int bytes, root;
static size_t srcLen;
static bool inLockstep, rewrites, rotates, timed;

static void fail(const char *problem, const char *arg) {
	fprintf(stderr, "rank %d: %s: %s\n", self, arg, problem);
	MPI_Abort(MPI_COMM_WORLD, 1);
	exit(1);
}

// Data.

static uint64_t seed(int rank) { return stamp * 257 + rank; }

// The stores are volatile so that they stay 8 bytes wide, as Go's are.
static void rewrite(void) {
	size_t n = (srcLen + wordSize - 1) / wordSize;
	stamp++;
	if (op->sums) {
		volatile double *floats = (double *)src;
		int64_t first = seed(self);
		for (size_t i = 0; i < n; i++)
			floats[i] = (double)(first + (int64_t)i);
		return;
	}
	volatile uint64_t *data = (uint64_t *)src;
	uint64_t word = seed(self) * seedFactor;
	for (size_t i = 0; i < n; i++, word += wordStep)
		data[i] = word;
}

static bool checkCopy(const unsigned char *got, int rank, int block) {
	uint64_t first = seed(rank) * seedFactor;
	for (int i = 0; i < bytes; i++) {
		uint64_t at = (uint64_t)block * bytes + i;
		if (got[i] != (unsigned char)((first + at / wordSize * wordStep) >> (at % wordSize * 8)))
			return false;
	}
	return true;
}

static bool checkGathered(int block) {
	for (int rank = 0; rank < size; rank++)
		if (!checkCopy(dst + (size_t)rank * bytes, rank, block))
			return false;
	return true;
}

static bool checkAllreduce(void) {
	int64_t first = 0;
	for (int rank = 0; rank < size; rank++)
		first += seed(rank);
	for (int64_t i = 0; i < bytes / wordSize; i++)
		if (((double *)dst)[i] != (double)(first + size * i))
			return false;
	return true;
}

static bool checkNothing(void) { return true; }
static bool checkBcast(void) { return checkCopy(src, root, 0); }
static bool checkAllgather(void) { return checkGathered(0); }
static bool checkAlltoall(void) { return checkGathered(self); }
static bool checkEnds(void) {
	return (self != 0 && self != size - 1) || checkCopy(dst, size - 1 - self, 0);
}

// Operations.

static void pingPong(void) {
	if (self == 0) {
		MPI_Send(src, bytes, MPI_BYTE, size - 1, 0, MPI_COMM_WORLD);
		MPI_Recv(dst, bytes, MPI_BYTE, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	} else if (self == size - 1) {
		MPI_Recv(dst, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		MPI_Send(src, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
	}
}

static void barrier(void) { MPI_Barrier(MPI_COMM_WORLD); }
static void bcast(void) { MPI_Bcast(src, bytes, MPI_BYTE, root, MPI_COMM_WORLD); }
static void allreduce(void) { MPI_Allreduce(src, dst, bytes / wordSize, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }
static void allgather(void) { MPI_Allgather(src, bytes, MPI_BYTE, dst, bytes, MPI_BYTE, MPI_COMM_WORLD); }
static void alltoall(void) { MPI_Alltoall(src, bytes, MPI_BYTE, dst, bytes, MPI_BYTE, MPI_COMM_WORLD); }

static const struct operation operations[] = {
	{"latency", .pairwise = true, .call = pingPong, .check = checkEnds},
	{"barrier", .call = barrier, .check = checkNothing},
	{"bcast", .call = bcast, .check = checkBcast},
	{"allreduce", .sums = true, .call = allreduce, .check = checkAllreduce},
	{"allgather", .wideDst = true, .call = allgather, .check = checkAllgather},
	{"alltoall", .wideSrc = true, .wideDst = true, .call = alltoall, .check = checkAlltoall},
	{NULL},
};

// Timing.

static int64_t now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * INT64_C(1000000000) + t.tv_nsec;
}

static int ascending(const void *a, const void *b) {
	double x = *(const double *)a, y = *(const double *)b;
	return (x > y) - (x < y);
}

static double median(double *values, int n) {
	qsort(values, n, sizeof *values, ascending);
	return (values[(n - 1) / 2] + values[n / 2]) / 2;
}

static void prepareClock(void) {
	for (int i = 0; i <= maxLockstep; i++) {
		int64_t start = now();
		times[i] = now() - start;
	}
	clockCost = median(times, maxLockstep + 1);
}

static void rotate(void) {
	if (rotates && ++root == size)
		root = 0;
}

// batch and lockstep fill times, and return how many they wrote.
static int batch(int n) {
	barrier();
	int64_t start = now();
	for (int i = 0; i < n; i++) {
		rotate();
		op->call();
	}
	times[0] = (now() - start - clockCost) / n;
	return 1;
}

static int lockstep(int n) {
	for (int i = 0; i < n; i++) {
		if (rewrites)
			rewrite();
		rotate();
		barrier();
		int64_t start = now();
		op->call();
		times[i] = now() - start - clockCost;
	}
	return n;
}

struct block {
	int count; // of the slowest rank's times, left in times
	double own, wall;
};

static struct block block(int n) {
	int64_t start = now();
	struct block b = {.count = inLockstep ? lockstep(n) : batch(n)};
	times[b.count] = now() - start;
	for (int i = 0; i < b.count; i++) {
		if (!timed || times[i] < 0)
			times[i] = 0;
		times[i] /= op->pairwise ? 2 : 1;
		b.own += times[i] * (n / b.count);
	}
	MPI_Allreduce(MPI_IN_PLACE, times, b.count + 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
	b.wall = times[b.count];
	return b;
}

static double clamp(double x, double low, double high) { return x < low ? low : x > high ? high : x; }

static int resize(int n, double wall, double aim) {
	return clamp(n * clamp(aim / wall, 0.5, maxGrowth), 1, inLockstep ? maxLockstep : maxBatch);
}

struct timing {
	long long calls;
	double median, slowest, mean;
};

static struct timing pass(double budget) {
	struct timing timing = {0};
	int n = 1, count = 0;
	double aim = budget / blocksInBudget, spent = 0, own = 0;
	for (int blocks = 0; blocks < 2 || spent < budget / warmupShare; blocks++) {
		struct block b = block(n);
		if (blocks > 0)
			spent += b.wall;
		n = resize(n, b.wall, aim);
	}

	spent = 0;
	for (int blocks = 0; blocks < minBlocks || (spent < budget && count < maxSamples); blocks++) {
		struct block b = block(n);
		if (self == 0)
			memcpy(samples + count, times, b.count * sizeof *times);
		for (int i = 0; i < b.count; i++)
			timing.slowest += times[i] * (n / b.count);
		count += b.count;
		own += b.own;
		spent += b.wall;
		timing.calls += n;
		n = resize(n, b.wall, aim);
	}

	double totals[] = {own, timed ? timing.calls : 0};
	MPI_Allreduce(MPI_IN_PLACE, totals, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
	timing.mean = totals[0] / totals[1];
	timing.slowest /= timing.calls;
	if (self == 0)
		timing.median = median(samples, count);
	return timing;
}

// Cases.

static void grow(unsigned char **buf, size_t *room, size_t n, const char *arg) {
	if (*room >= n)
		return;
	free(*buf);
	if (posix_memalign((void **)buf, alignment, n) != 0)
		fail("out of memory", arg);
	*room = n;
}

// MPI has no buffers like comm.Alloc's, so that option changes nothing here.
static struct timing measure(const char *arg) {
	char name[32], options[8];
	double budget;
	if (sscanf(arg, "%31[^,],%d,%lf,%7s", name, &bytes, &budget, options) != 4)
		fail("not a benchmark case", arg);
	for (op = operations; op->name && strcmp(op->name, name) != 0; op++)
		;
	if (!op->name)
		fail("no such operation", arg);
	inLockstep = strchr(options, 'l');
	rewrites = strchr(options, 'w');
	rotates = strchr(options, 'r');
	timed = !op->pairwise || self == 0;
	root = 0;

	size_t dstLen = (size_t)bytes * (op->wideDst ? size : 1);
	srcLen = (size_t)bytes * (op->wideSrc ? size : 1);
	grow(&src, &srcRoom, srcLen + wordSize, arg);
	grow(&dst, &dstRoom, dstLen + wordSize, arg);
	rewrite();
	memset(dst, 0, dstLen);

	struct timing timing = pass(budget);
	rewrite();
	rotate();
	op->call();
	if (!op->check())
		fail("wrong result", arg);
	return timing;
}

int main(int argc, char **argv) {
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &self);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
	if (self == 0)
		printf("{\"ranks\":%d}\n", size);
	if (argc > 1)
		prepareClock();
	for (int i = 1; i < argc; i++) {
		struct timing t = measure(argv[i]);
		if (self == 0)
			printf("{\"calls\":%lld,\"median_ns\":%.3f,\"slowest_mean_ns\":%.3f,\"mean_ns\":%.3f}\n",
			       t.calls, t.median, t.slowest, t.mean);
	}
	MPI_Finalize();
	return 0;
}
