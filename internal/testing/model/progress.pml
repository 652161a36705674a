/* Who looks at the lanes (internal/progress): calls that spin, nap and park, the
 * timer and the progress goroutine. A peer sends a message to each of two calls.
 * With STARTED, one of the two is instead a request that no call waits for.
 *
 * Checked: every message is read, though no sleep times out, not even a nap.
 *
 * Left out: the difference between Soon and Later, stalls, frames that wait for room
 * (see ring.pml), copies, boards, sockets and cancellation. A yield is a spin. Any call
 * may take any pause, whatever the clock and maxAwake would say.
 */

#include "doorbell.pml"

#ifdef STARTED
#define CALLS 1
#define REQUESTS 1
#else
#define CALLS 2
#define REQUESTS 0
#endif
#define MESSAGES (CALLS + REQUESTS)
#define NOBODY MESSAGES
#define SPINS 1

chan lane = [MESSAGES] of { byte };
Doorbell napBell, progressBell;

bool locked;
/* The lock guards these. */
bool done[MESSAGES], isParked[MESSAGES];
byte awake, parked, napper = NOBODY;
bool armed, ticking, asked, started;
bool moved; /* the result of poll */
byte to;

#define DUE (started && !done[MESSAGES - 1])

inline lock() { atomic { !locked -> locked = true } }
inline unlock() { d_step { moved = false; to = 0; locked = false } }

/* It stops early once the call named by until has its message. */
inline poll(until) {
	moved = false;
	do
	:: atomic {
		nempty(lane) ->
		lane ? to;
		moved = true;
		done[to] = true;
		parked = parked - isParked[to];
		isParked[to] = false
	   };
		if
		:: to == napper -> ring(napBell)
		:: else
		fi;
		if
		:: to == until -> break
		:: else
		fi
	:: empty(lane) -> break
	od
}

inline disarmProgress() {
	if
	:: armed -> armed = false; disarm(progressBell)
	:: else
	fi
}

inline remind() { d_step { asked = true; ticking = true } }

inline leaveToBackground() {
	if
	:: napper != NOBODY ->
		poll(NOBODY);
		if
		:: moved -> ring(napBell)
		:: else
		fi
	:: napper == NOBODY && awake == 0 && (parked > 0 || DUE && !ticking) ->
		d_step { armed = true; progressBell.word = progressBell.word | 1 };
#ifndef NO_HANDOVER_RECHECK
		poll(NOBODY);
		if
		:: moved -> wake(progressBell)
		:: else
		fi
#endif
	:: else
	fi
}

inline handOver() {
	if
	:: parked > 0 || napper != NOBODY -> leaveToBackground()
#ifndef NO_REMINDER_ON_RETURN
	:: parked == 0 && awake == 0 && DUE -> remind()
#endif
	:: else
	fi
}

/* WaitLocked. The calls come first, so that _pid numbers them from 0. */
active [CALLS] proctype call() {
	byte ticket, spins;
#if REQUESTS
	lock();
	started = true;
	if
	:: DUE -> remind()
	:: else
	fi;
	unlock();
#endif
	lock();
	awake++;
	do
	:: poll(_pid);
		if
		:: done[_pid] -> break
		:: else ->
			if
			:: spins < SPINS -> /* spin */
				spins++;
				disarmProgress();
				unlock();
				lock()
			:: napper == NOBODY -> /* nap */
				disarmProgress();
				arm(napBell, ticket);
#ifdef NO_NAP_RECHECK
				moved = false;
#else
				poll(NOBODY);
#endif
				if
				:: moved -> ticket = 0
				:: else ->
					napper = _pid;
					unlock();
					lieDown(napBell, ticket);
					!napBell.asleep;
					lock();
					napper = NOBODY
				fi;
				disarm(napBell)
			:: d_step { isParked[_pid] = true; awake--; parked++ }; /* park */
				leaveToBackground();
				unlock();
				!isParked[_pid];
				lock();
				awake++
			fi
		fi
	od;
	awake--;
#ifndef NO_HANDOVER_ON_RETURN
	handOver();
#endif
	unlock()
}

/* Loop.tick. */
active proctype timer() {
end:	do
	:: atomic { ticking && !locked -> locked = true; ticking = asked; asked = false };
		if
		:: awake == 0 -> poll(NOBODY)
		:: else
		fi;
#ifndef NO_HANDOVER_IN_TICK
		leaveToBackground();
#endif
		unlock()
	od
}

/* Loop.run. */
active proctype progressGoroutine() {
	byte ticket;
	do
	:: lock();
		ticket = progressBell.word;
		poll(NOBODY);
		moved = false;
		if
		:: awake == 0 && (parked > 0 || DUE && !ticking) ->
			armed = true;
			arm(progressBell, ticket);
#ifndef NO_GOROUTINE_RECHECK
			poll(NOBODY)
#endif
		:: else -> disarmProgress()
		fi;
		if
		:: moved -> ticket = 0; unlock()
		:: else ->
			if
			:: napper != NOBODY -> leaveToBackground()
			:: else
			fi;
			unlock();
			lieDown(progressBell, ticket);
end:			!progressBell.asleep
		fi
	od
}

/* Lane.Commit, for the messages in either order. */
active proctype peer() {
	byte i, first;
	select (first : 0 .. MESSAGES - 1);
	for (i : 0 .. MESSAGES - 1) {
		lane ! (first + i) % MESSAGES;
		ring(napBell);
		ring(progressBell)
	}
	done[MESSAGES - 1] /* no call waits for a request, so a deadlock must show here */
}
