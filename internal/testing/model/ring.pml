/* One lane: internal/ring's Writer and Reader, and the way that a rank sleeps at each
 * end (hostmem's Lane and RankSet, engine's DrainLocked and progress's lastLook).
 *
 * Checked: records are read once, whole and in order, and neither side sleeps
 * for ever, even once the reader's program makes no more calls.
 *
 * Left out: bodies outside the cells, the wrap of positions at 2^32, lanes with
 * several writers, the writer's wait for a quarter of the cells, deaths, and the
 * reordering of loads and stores. Go's atomics are sequentially consistent, as Spin's
 * statements are, and a fence parts the release of room from MadeRoom.
 */

#include "doorbell.pml"

#define CELLS 2
#define RECORDS 4

byte stamp[CELLS], data[CELLS];
byte consumed;
Doorbell writerBell, napBell, progressBell; /* the last two are the reader's */
bool locked; /* the reader's lock, which guards received */
byte received;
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
		ring(napBell)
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
#ifndef NO_ROUSE
			wake(progressBell);
#endif
			tryWrite();
			if
			:: written -> ticket = 0
			:: else -> lieDown(writerBell, ticket); !writerBell.asleep
			fi;
			disarm(writerBell)
		fi
	od
}

#define READY (stamp[received % CELLS] == received + 1)

inline madeRoom() {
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

inline lock() { atomic { !locked -> locked = true } }

/* Unless all is set it may stop after any record, and wakes no writer. */
inline drain(all) {
	do
	:: received - consumed < CELLS && READY ->
		assert(data[received % CELLS] == received + 1);
		received++;
		if
		:: !all -> break
		:: skip
		fi
	:: else -> break
	od;
	consumed = received;
	if
#ifndef NO_MADE_ROOM
	:: all -> madeRoom()
#endif
	:: else
	fi
}

/* A call that waits for one record, or for them all. Then the program computes. */
active proctype reader() {
	byte ticket, awaited;
	bool wanted;
	if
	:: awaited = 1
	:: awaited = RECORDS
	fi;
	lock();
	do
	:: received >= awaited -> break
	:: else ->
		if
		:: READY -> drain(false)
		:: else ->
			arm(napBell, ticket);
			if
#ifndef NO_READER_RECHECK
			:: READY -> ticket = 0; drain(true)
#endif
			:: else -> locked = false; lieDown(napBell, ticket); !napBell.asleep; lock()
			fi;
			disarm(napBell)
		fi
	od;
	locked = false
}

/* The reader's. Its bell is never armed here: see progress.pml for that. */
active proctype progressGoroutine() {
	byte ticket, before;
	bool wanted;
	do
	:: lock();
		ticket = progressBell.word;
		before = received;
		drain(true);
		if
		:: received > before -> ring(napBell)
		:: else
		fi;
		before = 0;
		locked = false;
		lieDown(progressBell, ticket);
end:		!progressBell.asleep
	od
}
