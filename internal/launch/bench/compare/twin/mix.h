// A series of steps, each with another operation, size and root than the last.

enum { mixSteps = 32, mixHalvings = 8 };

static const char *const mixed[] = {"sendrecv", "halo", "waitany", "test", "probe", "barrier", "bcast", "reduce", "allreduce",
				    "gather", "scatter", "allgather", "alltoall", "iallreduce", "ibcast", "inflight"};

// A step holds its own values of the variables that operations use.
static struct step {
	const struct operation *op;
	int bytes, root;
	uint64_t stamp;
	unsigned char *src, *dst;
	size_t srcLen, dstLen;
} steps[mixSteps], whole;

static struct step current(void) { return (struct step){op, bytes, root, stamp, src, dst, srcLen, dstLen}; }

static void enter(const struct step *s) {
	op = s->op, bytes = s->bytes, root = s->root, stamp = s->stamp;
	src = s->src, dst = s->dst, srcLen = s->srcLen, dstLen = s->dstLen;
}

static int below(uint64_t *state, int n) {
	*state = *state * wordStep + seedFactor;
	return (*state >> 33) % n;
}

static void drawSteps(void) {
	whole = current();
	uint64_t state = whole.bytes;
	int kinds = sizeof mixed / sizeof *mixed, at = 0;
	for (int i = 0; i < mixSteps; i++) {
		at = (at + 1 + below(&state, kinds - 1)) % kinds;
		op = find(mixed[at]);
		bytes = wordSize;
		setLengths();
		int most = whole.bytes / (srcLen > dstLen ? srcLen : dstLen);
		int words = below(&state, most > 1 ? most : 1);
		words >>= below(&state, mixHalvings);
		bytes = op->dataless ? 0 : (words + 1) * wordSize;
		root = below(&state, size);

		setLengths();
		src = dst = NULL;
		grow(&src, &(size_t){0}, srcLen + wordSize);
		grow(&dst, &(size_t){0}, dstLen + wordSize);
		memset(dst, 0, dstLen);
		stamp = (uint64_t)i << 24;
		steps[i] = current();
	}
	enter(&whole);
}

static void freeSteps(void) {
	for (int i = 0; i < mixSteps; i++) {
		free(steps[i].src);
		free(steps[i].dst);
	}
}

static void rewriteSteps(void) {
	for (int i = 0; i < mixSteps; i++) {
		enter(&steps[i]);
		rewrite();
		steps[i].stamp = stamp;
	}
	enter(&whole);
}

static void callSteps(void) {
	for (int i = 0; i < mixSteps; i++) {
		enter(&steps[i]);
		op->call();
	}
	enter(&whole);
}

static bool checkSteps(void) {
	bool sound = true;
	for (int i = 0; i < mixSteps && sound; i++) {
		enter(&steps[i]);
		sound = op->check();
	}
	enter(&whole);
	return sound;
}

static const struct operation mix[] = {
	{"mix", .prepare = drawSteps, .finish = freeSteps, .rewrite = rewriteSteps, .call = callSteps, .check = checkSteps},
	{NULL},
};
