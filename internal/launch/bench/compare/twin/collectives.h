// Collectives on the world.

static int partRank, partSize;
static int *counts, *offsets; // of the blocks, for the v forms

static void prepareBlocks(void) {
	for (int rank = 0; rank < size; rank++) {
		counts[rank] = bytes;
		offsets[rank] = rank * bytes;
	}
}

static void split(void) {
	MPI_Comm part;
	MPI_Comm_split(MPI_COMM_WORLD, 0, size - 1 - self, &part);
	MPI_Comm_rank(part, &partRank);
	MPI_Comm_size(part, &partSize);
	MPI_Barrier(part);
	MPI_Comm_free(&part);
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

static const struct operation collectives[] = {
	{"barrier", .dataless = true, .call = barrier, .check = checkNothing},
	{"bcast", .call = bcast, .check = checkBcast},
	{"reduce", .sums = true, .call = reduce, .check = checkReduce},
	{"allreduce", .sums = true, .call = allreduce, .check = checkAllreduce},
	{"iallreduce", .sums = true, .call = iallreduce, .check = checkAllreduce},
	{"inplace", .sums = true, .call = inPlace, .check = checkInPlace},
	{"reducescatter", .sums = true, .wideSrc = true, .call = reduceScatter, .check = checkReduceScatter},
	{"gather", .wideDst = true, .call = gather, .check = checkGather},
	{"scatter", .wideSrc = true, .call = scatter, .check = checkScatter},
	{"allgather", .wideDst = true, .call = allgather, .check = checkAllgather},
	{"allgatherv", .wideDst = true, .prepare = prepareBlocks, .call = allgatherv, .check = checkAllgather},
	{"alltoall", .wideSrc = true, .wideDst = true, .call = alltoall, .check = checkAlltoall},
	{"alltoallv", .wideSrc = true, .wideDst = true, .prepare = prepareBlocks, .call = alltoallv, .check = checkAlltoall},
	{"split", .dataless = true, .call = split, .check = checkSplit},
	// To MPI, a number is a buffer of one element.
	{"allreducevalue", .sums = true, .call = allreduce, .check = checkAllreduce},
	{"bcastvalue", .call = bcast, .check = checkBcast},
	{NULL},
};
