// The exchange of a cube's faces, as subarray datatypes.

// A cube lies in src. Its layers on the axis are these, in order.
enum { lowGhosts, lowFace, highFace, highGhosts, layers };
static MPI_Datatype layerTypes[layers];
static size_t edge, axisStride, outerStride, innerStride;

static size_t cell(size_t place, size_t i, size_t j) { return place * axisStride + i * outerStride + j * innerStride; }

static void prepareCube(int axis) {
	for (edge = 1; edge * edge * wordSize < (size_t)bytes; edge++)
		;
	int side = edge + 2, places[layers] = {0, 1, edge, edge + 1};
	size_t plane = (size_t)side * side;
	axisStride = axis == 2 ? 1 : plane;
	outerStride = axis == 2 ? plane : (size_t)side;
	innerStride = axis == 2 ? side : 1;
	for (int layer = 0; layer < layers; layer++) {
		int cube[] = {side, side, side}, part[] = {edge, edge, edge}, start[] = {1, 1, 1};
		part[axis] = 1;
		start[axis] = places[layer];
		MPI_Type_create_subarray(3, cube, part, start, MPI_ORDER_C, MPI_DOUBLE, &layerTypes[layer]);
		MPI_Type_commit(&layerTypes[layer]);
	}
	grow(&src, &srcRoom, plane * side * wordSize);
	memset(src, 0, plane * side * wordSize);
}

static void prepareFast(void) { prepareCube(2); }
static void prepareSlow(void) { prepareCube(0); }

static void freeLayers(void) {
	for (int layer = 0; layer < layers; layer++)
		MPI_Type_free(&layerTypes[layer]);
}

static void rewriteLayer(size_t place) {
	volatile double *cells = (double *)src;
	int64_t first = seed(self);
	for (size_t i = 1; i <= edge; i++)
		for (size_t j = 1; j <= edge; j++)
			cells[cell(place, i, j)] = (double)(first + (int64_t)cell(place, i, j));
}

static void rewriteFaces(void) {
	rewriteLayer(1);
	rewriteLayer(edge);
}

static void exchangeFaces(void) {
	MPI_Request requests[4];
	MPI_Irecv(src, 1, layerTypes[lowGhosts], left, rightwardTag, MPI_COMM_WORLD, &requests[0]);
	MPI_Irecv(src, 1, layerTypes[highGhosts], right, leftwardTag, MPI_COMM_WORLD, &requests[1]);
	MPI_Isend(src, 1, layerTypes[highFace], right, rightwardTag, MPI_COMM_WORLD, &requests[2]);
	MPI_Isend(src, 1, layerTypes[lowFace], left, leftwardTag, MPI_COMM_WORLD, &requests[3]);
	MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

static bool checkLayer(size_t place, int owner, size_t ownersPlace) {
	for (size_t i = 1; i <= edge; i++)
		for (size_t j = 1; j <= edge; j++)
			if (((const double *)src)[cell(place, i, j)] != (double)(seed(owner) + cell(ownersPlace, i, j)))
				return false;
	return true;
}

static bool checkGhosts(void) { return checkLayer(0, left, edge) && checkLayer(edge + 1, right, 1); }

static const struct operation faces[] = {
	{"facefast", .prepare = prepareFast, .finish = freeLayers, .rewrite = rewriteFaces, .call = exchangeFaces, .check = checkGhosts},
	{"faceslow", .prepare = prepareSlow, .finish = freeLayers, .rewrite = rewriteFaces, .call = exchangeFaces, .check = checkGhosts},
	{NULL},
};
