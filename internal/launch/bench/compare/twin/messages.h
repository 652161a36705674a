// Messages between the first rank and the last, and round a ring.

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

static void bothEdges(void) {
	MPI_Request requests[4];
	MPI_Irecv(dst, bytes, MPI_BYTE, left, rightwardTag, MPI_COMM_WORLD, &requests[0]);
	MPI_Irecv(dst + bytes, bytes, MPI_BYTE, right, leftwardTag, MPI_COMM_WORLD, &requests[1]);
	MPI_Isend(src + bytes, bytes, MPI_BYTE, right, rightwardTag, MPI_COMM_WORLD, &requests[2]);
	MPI_Isend(src, bytes, MPI_BYTE, left, leftwardTag, MPI_COMM_WORLD, &requests[3]);
	MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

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

static const struct operation messages[] = {
	{"latency", .messages = 2, .call = pingPong, .check = checkEnds},
	{"wildcard", .messages = 2, .call = wildcardPingPong, .check = checkEnds},
	{"bw", .messages = window, .call = oneWay, .check = checkOneWay},
	{"window", .messages = window, .windowed = true, .call = oneWay, .check = checkOneWay},
	{"sendrecv", .call = shift, .check = checkShift},
	{"halo", .parts = 2, .call = bothEdges, .check = checkHalo},
	{NULL},
};
