// The timed loops, and the readings of a cache line around them.

enum {
	blocksInBudget = 20,
	warmupShare = 4,
	minBlocks = 3,
	maxGrowth = 16,
	maxBatch = 1 << 24,
	maxLockstep = 4096,
	maxSamples = 1 << 20,
	bursts = 8,
	tripsInBurst = 50,
};

static double clockCost, times[maxLockstep + 1], samples[maxSamples + maxLockstep];
static _Atomic uint64_t *line;
static uint64_t turn;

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
