// Calls that start work and finish it later, or take what comes first.

enum { inFlight = 4, probeTag = 100 };

static void shiftParts(MPI_Request *requests) {
	for (size_t i = 0; i < inFlight; i++)
		MPI_Irecv(dst + i * bytes, bytes, MPI_BYTE, left, dataTag, MPI_COMM_WORLD, &requests[i]);
	for (size_t i = 0; i < inFlight; i++)
		MPI_Isend(src + i * bytes, bytes, MPI_BYTE, right, dataTag, MPI_COMM_WORLD, &requests[inFlight + i]);
}

static void waitForAny(void) {
	MPI_Request requests[2 * inFlight];
	shiftParts(requests);
	for (int i = 0, which; i < 2 * inFlight; i++)
		MPI_Waitany(2 * inFlight, requests, &which, MPI_STATUS_IGNORE);
}

static void testEach(void) {
	MPI_Request requests[2 * inFlight];
	shiftParts(requests);
	for (int i = 0; i < 2 * inFlight; i++)
		for (int done = 0; !done;)
			MPI_Test(&requests[i], &done, MPI_STATUS_IGNORE);
}

static void probe(void) {
	MPI_Request sent;
	MPI_Status found;
	int count;
	MPI_Isend(src, bytes, MPI_BYTE, right, probeTag, MPI_COMM_WORLD, &sent);
	MPI_Probe(MPI_ANY_SOURCE, probeTag, MPI_COMM_WORLD, &found);
	MPI_Get_count(&found, MPI_BYTE, &count);
	MPI_Recv(dst, count, MPI_BYTE, found.MPI_SOURCE, found.MPI_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Wait(&sent, MPI_STATUS_IGNORE);
}

static void serve(void) {
	unsigned char ack = 0;
	if (self != 0) {
		MPI_Send(src, bytes, MPI_BYTE, 0, dataTag, MPI_COMM_WORLD);
		MPI_Recv(&ack, 1, MPI_BYTE, 0, ackTag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		return;
	}
	for (int block = 1; block < size; block++) {
		MPI_Status got;
		MPI_Recv(dst + (size_t)block * bytes, bytes, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &got);
		MPI_Send(&ack, 1, MPI_BYTE, got.MPI_SOURCE, ackTag, MPI_COMM_WORLD);
	}
}

static void ibcast(void) {
	MPI_Request request;
	MPI_Ibcast(src, bytes, MPI_BYTE, root, MPI_COMM_WORLD, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void sumParts(void) {
	MPI_Request requests[inFlight];
	for (size_t i = 0; i < inFlight; i++)
		MPI_Iallreduce(src + i * bytes, dst + i * bytes, bytes / wordSize, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &requests[i]);
	MPI_Waitall(inFlight, requests, MPI_STATUSES_IGNORE);
}

static bool checkParts(void) {
	for (size_t i = 0; i < inFlight; i++)
		if (!checkCopy(dst + i * bytes, left, i))
			return false;
	return true;
}

static bool checkServed(void) {
	for (int rank = 1; self == 0 && rank < size; rank++) {
		int block = 1;
		while (block < size && !checkCopy(dst + (size_t)block * bytes, rank, 0))
			block++;
		if (block == size)
			return false;
	}
	return true;
}

static const struct operation requested[] = {
	{"waitany", .parts = inFlight, .call = waitForAny, .check = checkParts},
	{"test", .parts = inFlight, .call = testEach, .check = checkParts},
	{"probe", .call = probe, .check = checkShift},
	{"anysource", .wideDst = true, .call = serve, .check = checkServed},
	{"ibcast", .call = ibcast, .check = checkBcast},
	{"inflight", .sums = true, .parts = inFlight, .call = sumParts, .check = checkAllreduce},
	{NULL},
};
