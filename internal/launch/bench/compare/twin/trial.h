// What a rank keeps, and what an operation is.

enum { alignment = 4096, wordSize = 8, window = 64 };
enum { dataTag, ackTag, leftwardTag, rightwardTag };

struct operation {
	const char *name;
	int messages; // in a call that only rank 0 times; 0 if every rank times it
	int parts;    // blocks in both buffers, if more than one
	bool dataless, sums, wideSrc, wideDst, windowed;
	void (*prepare)(void), (*finish)(void); // may be null
	void (*rewrite)(void);                  // null unless its data is of another kind than the rest
	void (*call)(void);
	bool (*check)(void);
};

// Kept from case to case.
static int self, size, left, right;
static uint64_t stamp;
static unsigned char *src, *dst;
static size_t srcRoom, dstRoom;

// The case under way.
static const struct operation *op;
static int bytes, root;
static size_t srcLen, dstLen;
static bool inLockstep, rewrites, rotates, timed;

static _Noreturn void fail(const char *problem, const char *arg) {
	fprintf(stderr, "rank %d: %s: %s\n", self, arg, problem);
	MPI_Abort(MPI_COMM_WORLD, 1);
	exit(1);
}

static const struct operation *find(const char *name);

static void setLengths(void) {
	size_t length = (size_t)bytes * (op->parts ? op->parts : 1);
	srcLen = length * (op->wideSrc ? size : 1);
	dstLen = length * (op->wideDst ? size : op->windowed ? window : 1);
}

static void grow(unsigned char **buf, size_t *room, size_t n) {
	if (*room >= n)
		return;
	free(*buf);
	if (posix_memalign((void **)buf, alignment, n) != 0)
		fail("out of memory", op->name);
	*room = n;
}
