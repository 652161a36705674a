// The data that ranks send, and the checks of what arrives.

static const uint64_t seedFactor = 0x9e3779b97f4a7c15;
static const uint64_t wordStep = 0xd1342543de82ef95;

static uint64_t seed(int rank) { return stamp * 257 + rank; }

// The stores are volatile so that they stay 8 bytes wide, as Go's are.
static void rewrite(void) {
	size_t n = (srcLen + wordSize - 1) / wordSize;
	stamp++;
	if (op->rewrite) {
		op->rewrite();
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
	int64_t n = dstLen / wordSize, first = size * block * n;
	for (int rank = 0; rank < size; rank++)
		first += seed(rank);
	for (int64_t i = 0; i < n; i++)
		if (((const double *)got)[i] != (double)(first + size * i))
			return false;
	return true;
}
