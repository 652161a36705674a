// Scattered ghosts, packed by hand. MPI has no plan, so this is the twin of both rows.

enum { ownedPerGhost = 4 };
static int ghostCount;
static uint32_t *ghostPlaces;
static double *packedGhosts;

static void scatterGhosts(void) {
	ghostCount = bytes / wordSize;
	ghostPlaces = calloc(ghostCount + 1, sizeof *ghostPlaces);
	packedGhosts = calloc(ghostCount + 1, sizeof *packedGhosts);
	if (!ghostPlaces || !packedGhosts)
		fail("out of memory", op->name);
	for (int i = 0; i < ghostCount; i++)
		ghostPlaces[i] = (i * seedFactor >> 32) % (srcLen / wordSize);
}

static void freeGhosts(void) {
	free(ghostPlaces);
	free(packedGhosts);
}

static void ghostsByHand(void) {
	MPI_Request requests[2];
	MPI_Irecv(dst, ghostCount, MPI_DOUBLE, left, dataTag, MPI_COMM_WORLD, &requests[0]);
	const double *owned = (const double *)src;
	for (int i = 0; i < ghostCount; i++)
		packedGhosts[i] = owned[ghostPlaces[i]];
	MPI_Isend(packedGhosts, ghostCount, MPI_DOUBLE, right, dataTag, MPI_COMM_WORLD, &requests[1]);
	MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static bool checkScattered(void) {
	for (int i = 0; i < ghostCount; i++)
		if (((const double *)dst)[i] != (double)(seed(left) + ghostPlaces[i]))
			return false;
	return true;
}

static const struct operation ghosts[] = {
	{"ghosts", .sums = true, .parts = ownedPerGhost, .prepare = scatterGhosts, .finish = freeGhosts, .call = ghostsByHand, .check = checkScattered},
	{"ghostsbyhand", .sums = true, .parts = ownedPerGhost, .prepare = scatterGhosts, .finish = freeGhosts, .call = ghostsByHand, .check = checkScattered},
	{NULL},
};
