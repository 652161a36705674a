// The first rank accesses the last, under MPI_Win_lock_all.

static MPI_Win win;
static unsigned char *exposed;
static int64_t ticket;

static void syncWindow(void) {
	MPI_Win_sync(win);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Win_sync(win);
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

static const struct operation oneSided[] = {
	{"put", .messages = 1, .prepare = openWindow, .finish = closeWindow, .call = put, .check = checkPut},
	{"get", .messages = 1, .prepare = openWindow, .finish = closeWindow, .call = get, .check = checkGet},
	{"add", .messages = 1, .prepare = openWindow, .finish = closeWindow, .call = add, .check = checkAdd},
	{NULL},
};
