// The MPI twin of internal/launch/bench/measure: the same loops, constants and data,
// function for function. The reasons are given there; change both together.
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
	window = 64,
	bursts = 8,
	tripsInBurst = 50,
};
enum { dataTag, ackTag, leftwardTag, rightwardTag };
static const uint64_t seedFactor = 0x9e3779b97f4a7c15;
static const uint64_t wordStep = 0xd1342543de82ef95;

struct operation {
	const char *name;
	int messages; // in a call that only rank 0 times; 0 if every rank times it
	bool sums, wideSrc, wideDst, twoSided, windowed, cubic, oneSided;
	int axis; // of a cube, along which faces are exchanged
	void (*call)(void);
	bool (*check)(void);
};

// Kept from case to case.
static int self, size, left, right;
static uint64_t stamp;
static double clockCost, times[maxLockstep + 1], samples[maxSamples + maxLockstep];
static unsigned char *src, *dst;
static size_t srcRoom, dstRoom;
static _Atomic uint64_t *line;
static uint64_t turn;

// The case under way.
static const struct operation *op;
static int bytes, root, partRank, partSize;
static int *counts, *offsets; // of the blocks, for the v forms
static size_t srcLen, dstLen;
static bool inLockstep, rewrites, rotates, timed;

// For the one-sided calls.
static MPI_Win win;
static unsigned char *exposed;
static int64_t ticket;

// A cube lies in src. Its layers on the axis are these, in order.
enum { lowGhosts, lowFace, highFace, highGhosts, layers };
static MPI_Datatype layerTypes[layers];
static size_t edge, axisStride, outerStride, innerStride;

static void fail(const char *problem, const char *arg) {
	fprintf(stderr, "rank %d: %s: %s\n", self, arg, problem);
	MPI_Abort(MPI_COMM_WORLD, 1);
	exit(1);
}

// Data.

static uint64_t seed(int rank) { return stamp * 257 + rank; }

static size_t cell(size_t place, size_t i, size_t j) { return place * axisStride + i * outerStride + j * innerStride; }

static void rewriteLayer(size_t place) {
	volatile double *cells = (double *)src;
	int64_t first = seed(self);
	for (size_t i = 1; i <= edge; i++)
		for (size_t j = 1; j <= edge; j++)
			cells[cell(place, i, j)] = (double)(first + (int64_t)cell(place, i, j));
}

// The stores are volatile so that they stay 8 bytes wide, as Go's are.
static void rewrite(void) {
	size_t n = (srcLen + wordSize - 1) / wordSize;
	stamp++;
	if (op->cubic) {
		rewriteLayer(1);
		rewriteLayer(edge);
		return;
	}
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

static bool checkSum(const unsigned char *got, int block) {
	int64_t n = bytes / wordSize, first = size * block * n;
	for (int rank = 0; rank < size; rank++)
		first += seed(rank);
	for (int64_t i = 0; i < n; i++)
		if (((const double *)got)[i] != (double)(first + size * i))
			return false;
	return true;
}

static bool checkLayer(size_t place, int owner, size_t ownersPlace) {
	for (size_t i = 1; i <= edge; i++)
		for (size_t j = 1; j <= edge; j++)
			if (((const double *)src)[cell(place, i, j)] != (double)(seed(owner) + cell(ownersPlace, i, j)))
				return false;
	return true;
}

static bool checkGhosts(void) { return checkLayer(0, left, edge) && checkLayer(edge + 1, right, 1); }
static bool checkNothing(void) { return true; }
static bool checkBcast(void) { return checkCopy(src, root, 0); }
static bool checkScatter(void) { return checkCopy(dst, root, self); }
static bool checkAllgather(void) { return checkGathered(0); }
static bool checkGather(void) { return self != root || checkAllgather(); }
static bool checkAlltoall(void) { return checkGathered(self); }
static bool checkAllreduce(void) { return checkSum(dst, 0); }
static bool checkReduce(void) { return self != root || checkAllreduce(); }
static bool checkInPlace(void) { return checkSum(src, 0); }
static bool checkReduceScatter(void) { return checkSum(dst, self); }
static bool checkSplit(void) { return partRank == size - 1 - self && partSize == size; }
static bool checkShift(void) { return checkCopy(dst, left, 0); }
static bool checkHalo(void) { return checkCopy(dst, left, 1) && checkCopy(dst + bytes, right, 0); }
static bool checkEnds(void) {
	return (self != 0 && self != size - 1) || checkCopy(dst, size - 1 - self, 0);
}
static bool checkOneWay(void) {
	for (size_t at = 0; self == size - 1 && at < dstLen; at += bytes)
		if (!checkCopy(dst + at, 0, 0))
			return false;
	return true;
}

// Operations.

static void bounce(int from, int tag) {
	if (self == 0) {
		MPI_Send(src, bytes, MPI_BYTE, size - 1, dataTag, MPI_COMM_WORLD);
		MPI_Recv(dst, bytes, MPI_BYTE, from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	} else if (self == size - 1) {
		MPI_Recv(dst, bytes, MPI_BYTE, from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		MPI_Send(src, bytes, MPI_BYTE, 0, dataTag, MPI_COMM_WORLD);
	}
}

static void pingPong(void) { bounce(size - 1 - self, dataTag); }
static void wildcardPingPong(void) { bounce(MPI_ANY_SOURCE, MPI_ANY_TAG); }

static void oneWay(void) {
	MPI_Request requests[window];
	unsigned char ack = 0;
	size_t step = op->windowed ? bytes : 0;
	if (self == 0) {
		for (int i = 0; i < window; i++)
			MPI_Isend(src, bytes, MPI_BYTE, size - 1, dataTag, MPI_COMM_WORLD, &requests[i]);
		MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
		MPI_Recv(&ack, 1, MPI_BYTE, size - 1, ackTag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	} else if (self == size - 1) {
		for (int i = 0; i < window; i++)
			MPI_Irecv(dst + i * step, bytes, MPI_BYTE, 0, dataTag, MPI_COMM_WORLD, &requests[i]);
		MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
		MPI_Send(&ack, 1, MPI_BYTE, 0, ackTag, MPI_COMM_WORLD);
	}
}

static void shift(void) {
	MPI_Sendrecv(src, bytes, MPI_BYTE, right, dataTag, dst, bytes, MPI_BYTE, left, dataTag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void halo(void) {
	MPI_Request requests[4];
	MPI_Irecv(dst, bytes, MPI_BYTE, left, rightwardTag, MPI_COMM_WORLD, &requests[0]);
	MPI_Irecv(dst + bytes, bytes, MPI_BYTE, right, leftwardTag, MPI_COMM_WORLD, &requests[1]);
	MPI_Isend(src + bytes, bytes, MPI_BYTE, right, rightwardTag, MPI_COMM_WORLD, &requests[2]);
	MPI_Isend(src, bytes, MPI_BYTE, left, leftwardTag, MPI_COMM_WORLD, &requests[3]);
	MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

static void exchangeFaces(void) {
	MPI_Request requests[4];
	MPI_Irecv(src, 1, layerTypes[lowGhosts], left, rightwardTag, MPI_COMM_WORLD, &requests[0]);
	MPI_Irecv(src, 1, layerTypes[highGhosts], right, leftwardTag, MPI_COMM_WORLD, &requests[1]);
	MPI_Isend(src, 1, layerTypes[highFace], right, rightwardTag, MPI_COMM_WORLD, &requests[2]);
	MPI_Isend(src, 1, layerTypes[lowFace], left, leftwardTag, MPI_COMM_WORLD, &requests[3]);
	MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

static void split(void) {
	MPI_Comm part;
	MPI_Comm_split(MPI_COMM_WORLD, 0, size - 1 - self, &part);
	MPI_Comm_rank(part, &partRank);
	MPI_Comm_size(part, &partSize);
	MPI_Barrier(part);
	MPI_Comm_free(&part);
}

static void put(void) {
	if (self == 0) {
		MPI_Put(src, bytes, MPI_BYTE, size - 1, 0, bytes, MPI_BYTE, win);
		MPI_Win_flush(size - 1, win);
	}
}

// A local flush is enough to complete the two calls that fetch something.
static void get(void) {
	if (self == 0) {
		MPI_Get(dst, bytes, MPI_BYTE, size - 1, 0, bytes, MPI_BYTE, win);
		MPI_Win_flush_local(size - 1, win);
	}
}

static void add(void) {
	static const int64_t one = 1;
	if (self == 0) {
		MPI_Fetch_and_op(&one, &ticket, MPI_INT64_T, size - 1, 0, MPI_SUM, win);
		MPI_Win_flush_local(size - 1, win);
	}
}

static void syncWindow(void) {
	MPI_Win_sync(win);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Win_sync(win);
}

static bool checkPut(void) {
	syncWindow();
	return self != size - 1 || checkCopy(exposed, 0, 0);
}

static bool checkGet(void) {
	syncWindow();
	memcpy(exposed, src, bytes);
	syncWindow();
	get();
	return self != 0 || checkCopy(dst, size - 1, 0);
}

static bool checkAdd(void) {
	int64_t want = ticket + 1;
	add();
	return self != 0 || ticket == want;
}

static void iallreduce(void) {
	MPI_Request request;
	MPI_Iallreduce(src, dst, bytes / wordSize, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void barrier(void) { MPI_Barrier(MPI_COMM_WORLD); }
static void bcast(void) { MPI_Bcast(src, bytes, MPI_BYTE, root, MPI_COMM_WORLD); }
static void reduce(void) { MPI_Reduce(src, dst, bytes / wordSize, MPI_DOUBLE, MPI_SUM, root, MPI_COMM_WORLD); }
static void allreduce(void) { MPI_Allreduce(src, dst, bytes / wordSize, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }
static void inPlace(void) { MPI_Allreduce(MPI_IN_PLACE, src, bytes / wordSize, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }
static void reduceScatter(void) { MPI_Reduce_scatter_block(src, dst, bytes / wordSize, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }
static void gather(void) { MPI_Gather(src, bytes, MPI_BYTE, dst, bytes, MPI_BYTE, root, MPI_COMM_WORLD); }
static void scatter(void) { MPI_Scatter(src, bytes, MPI_BYTE, dst, bytes, MPI_BYTE, root, MPI_COMM_WORLD); }
static void allgather(void) { MPI_Allgather(src, bytes, MPI_BYTE, dst, bytes, MPI_BYTE, MPI_COMM_WORLD); }
static void allgatherv(void) { MPI_Allgatherv(src, bytes, MPI_BYTE, dst, counts, offsets, MPI_BYTE, MPI_COMM_WORLD); }
static void alltoall(void) { MPI_Alltoall(src, bytes, MPI_BYTE, dst, bytes, MPI_BYTE, MPI_COMM_WORLD); }
static void alltoallv(void) { MPI_Alltoallv(src, counts, offsets, MPI_BYTE, dst, counts, offsets, MPI_BYTE, MPI_COMM_WORLD); }

static const struct operation operations[] = {
	{"latency", .messages = 2, .call = pingPong, .check = checkEnds},
	{"wildcard", .messages = 2, .call = wildcardPingPong, .check = checkEnds},
	{"bw", .messages = window, .call = oneWay, .check = checkOneWay},
	{"window", .messages = window, .windowed = true, .call = oneWay, .check = checkOneWay},
	{"sendrecv", .call = shift, .check = checkShift},
	{"halo", .twoSided = true, .call = halo, .check = checkHalo},
	{"facefast", .cubic = true, .axis = 2, .call = exchangeFaces, .check = checkGhosts},
	{"faceslow", .cubic = true, .axis = 0, .call = exchangeFaces, .check = checkGhosts},
	{"put", .messages = 1, .oneSided = true, .call = put, .check = checkPut},
	{"get", .messages = 1, .oneSided = true, .call = get, .check = checkGet},
	{"add", .messages = 1, .oneSided = true, .call = add, .check = checkAdd},
	{"barrier", .call = barrier, .check = checkNothing},
	{"bcast", .call = bcast, .check = checkBcast},
	{"reduce", .sums = true, .call = reduce, .check = checkReduce},
	{"allreduce", .sums = true, .call = allreduce, .check = checkAllreduce},
	{"iallreduce", .sums = true, .call = iallreduce, .check = checkAllreduce},
	{"inplace", .sums = true, .call = inPlace, .check = checkInPlace},
	{"reducescatter", .sums = true, .wideSrc = true, .call = reduceScatter, .check = checkReduceScatter},
	{"gather", .wideDst = true, .call = gather, .check = checkGather},
	{"scatter", .wideSrc = true, .call = scatter, .check = checkScatter},
	{"allgather", .wideDst = true, .call = allgather, .check = checkAllgather},
	{"allgatherv", .wideDst = true, .call = allgatherv, .check = checkAllgather},
	{"alltoall", .wideSrc = true, .wideDst = true, .call = alltoall, .check = checkAlltoall},
	{"alltoallv", .wideSrc = true, .wideDst = true, .call = alltoallv, .check = checkAlltoall},
	{"split", .call = split, .check = checkSplit},
	// To MPI, a number is a buffer of one element.
	{"allreducevalue", .sums = true, .call = allreduce, .check = checkAllreduce},
	{"bcastvalue", .call = bcast, .check = checkBcast},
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
		if (rewrites)
			rewrite();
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
		times[i] /= op->messages ? op->messages : 1;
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

static void openLine(const char *path) {
	int fd = open(path, O_RDWR);
	void *page = mmap(NULL, alignment, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (size != 2 || page == MAP_FAILED)
		fail("cannot share it between 2 ranks", path);
	close(fd);
	line = page;
	turn = self;
}

static double timeLine(void) {
	if (!line)
		return 0;
	barrier();
	double quickest = INFINITY;
	for (int burst = 0; burst < bursts; burst++) {
		int64_t start = now();
		for (int trip = 0; trip < tripsInBurst; trip++, turn += 2) {
			while (atomic_load(line) != turn)
				;
			atomic_store(line, turn + 1);
		}
		quickest = clamp(now() - start, 0, quickest);
	}
	return quickest / (2 * tripsInBurst);
}

struct timing {
	long long calls;
	double median, slowest, mean, lineBefore, lineAfter;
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

	timing.lineBefore = timeLine();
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
	timing.lineAfter = timeLine();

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

static void prepareCube(const char *arg) {
	for (edge = 1; edge * edge * wordSize < (size_t)bytes; edge++)
		;
	int side = edge + 2, places[layers] = {0, 1, edge, edge + 1};
	size_t plane = (size_t)side * side;
	axisStride = op->axis == 2 ? 1 : plane;
	outerStride = op->axis == 2 ? plane : (size_t)side;
	innerStride = op->axis == 2 ? side : 1;
	for (int layer = 0; layer < layers; layer++) {
		int whole[] = {side, side, side}, part[] = {edge, edge, edge}, start[] = {1, 1, 1};
		part[op->axis] = 1;
		start[op->axis] = places[layer];
		MPI_Type_create_subarray(3, whole, part, start, MPI_ORDER_C, MPI_DOUBLE, &layerTypes[layer]);
		MPI_Type_commit(&layerTypes[layer]);
	}
	grow(&src, &srcRoom, plane * side * wordSize, arg);
	memset(src, 0, plane * side * wordSize);
}

// The window is the library's own memory, which lets it use loads and stores. Some do
// that even when told to use only TCP, so where ranks stand for hosts it is dst.
static void openWindow(void) {
	exposed = dst;
	if (getenv("TWIN_APART"))
		MPI_Win_create(exposed, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
	else // in whole cache lines: under MPICH 4.0, a put to a window of 8 bytes goes astray
		MPI_Win_allocate(((MPI_Aint)bytes + 63) / 64 * 64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &win);
	MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
	memset(exposed, 0, bytes);
	syncWindow();
}

static void closeWindow(void) {
	MPI_Win_unlock_all(win);
	MPI_Win_free(&win);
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
	timed = !op->messages || self == 0;
	root = 0;

	dstLen = (size_t)bytes * (op->wideDst ? size : op->twoSided ? 2 : op->windowed ? window : 1);
	srcLen = (size_t)bytes * (op->wideSrc ? size : op->twoSided ? 2 : 1);
	for (int rank = 0; op->wideDst && rank < size; rank++) {
		counts[rank] = bytes;
		offsets[rank] = rank * bytes;
	}
	grow(&src, &srcRoom, srcLen + wordSize, arg);
	grow(&dst, &dstRoom, dstLen + wordSize, arg);
	if (op->cubic)
		prepareCube(arg);
	if (op->oneSided)
		openWindow();
	rewrite();
	memset(dst, 0, dstLen);

	struct timing timing = pass(budget);
	rewrite();
	rotate();
	op->call();
	if (!op->check())
		fail("wrong result", arg);
	for (int layer = 0; op->cubic && layer < layers; layer++)
		MPI_Type_free(&layerTypes[layer]);
	if (op->oneSided)
		closeWindow();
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
