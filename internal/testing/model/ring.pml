/* One lane: shm's Writer and Reader, and the way internal/engine sleeps at each
 * end (writeLaneLocked, drainLocked, announceSleepLocked and hostmem.RankSet).
 *
 * Checked: every record arrives once, whole and in order, and neither side
 * sleeps for ever.
 *
 * Left out: bodies outside the cells, the wrap of positions at 2^32, lanes with
 * several writers, deaths, and the reordering of plain loads and stores. Go's
 * atomics are sequentially consistent, as Spin's statements are.
 */

#include "doorbell.pml"

#define CELLS 2
#define RECORDS 6

byte stamp[CELLS], data[CELLS];
byte consumed;
Doorbell readerBell, writerBell;
bool member, occupied; /* the reader's wantRoom */

inline tryWrite() {
	if
	:: next + 1 - seen > CELLS -> seen = consumed
	:: else
	fi;
	written = (next + 1 - seen <= CELLS);
	if
	:: written ->
#ifdef STAMP_BEFORE_DATA
		stamp[next % CELLS] = next + 1;
		data[next % CELLS] = next + 1;
#else
		data[next % CELLS] = next + 1;
		stamp[next % CELLS] = next + 1;
#endif
		next++;
		ring(readerBell)
	:: else
	fi
}

active proctype writer() {
	byte next, seen, ticket;
	bool written;
	do
	:: next == RECORDS -> break
	:: else ->
		tryWrite();
		if
		:: written
		:: else ->
			arm(writerBell, ticket);
			member = true;
			occupied = true;
			wake(readerBell); /* rouse */
#ifndef NO_WRITER_RECHECK
			tryWrite();
#endif
			if
			:: written -> ticket = 0
			:: else -> lieDown(writerBell, ticket); !writerBell.asleep
			fi;
			disarm(writerBell)
		fi
	od
}

#define READY (stamp[consumed % CELLS] == consumed + 1)

inline wakeWriters() {
	if
	:: occupied ->
		occupied = false;
		d_step { wanted = member; member = false };
		if
		:: wanted -> wanted = false; ring(writerBell)
		:: else
		fi
	:: else
	fi
}

/* It may stop after any record, as it does when the caller's request is done. */
inline drain() {
	do
	:: READY ->
		received++;
		assert(data[consumed % CELLS] == received);
		consumed++;
		if
		:: break
		:: skip
		fi
	:: else -> break
	od;
	wakeWriters()
}

active proctype reader() {
	byte received, ticket;
	bool wanted;
	do
	:: received == RECORDS -> break
	:: else ->
		if
		:: READY -> drain()
		:: else ->
			arm(readerBell, ticket);
			if
#ifndef NO_READER_RECHECK
			:: READY -> ticket = 0
#endif
			:: else -> lieDown(readerBell, ticket); !readerBell.asleep
			fi;
			disarm(readerBell)
		fi
	od;
	assert(!READY)
}
