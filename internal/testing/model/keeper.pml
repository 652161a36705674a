/* Who looks at the lanes: calls that spin and park (internal/engine/wait.go) and
 * the keeper (keeper.go), while a peer sends each call its message.
 *
 * Checked: every call returns, with no help from the stall timer or from ticks.
 *
 * Left out: started requests and ticks, chained waits, the backlog, the mover, boards, sockets and
 * cancellation. A nap always times out, so here it is a spin.
 */

#include "doorbell.pml"

#define CALLS 2
#define SPINS 2

chan lane = [CALLS] of { byte };
Doorbell bell;

bool locked;
/* The lock guards these. */
bool done[CALLS], isParked[CALLS];
byte outside, parked;
bool keeperArmed;

inline lock() { atomic { !locked -> locked = true } }
inline unlock() { locked = false }

#define NOBODY CALLS

/* It stops early once the call named by until has its message. */
inline progress(until) {
	do
	:: atomic {
		nempty(lane) ->
		lane ? to;
		done[to] = true;
		parked = parked - isParked[to];
		isParked[to] = false
	   };
		if
		:: to == until -> break
		:: else
		fi
	:: empty(lane) -> break
	od;
	to = 0
}

inline handOver() {
	if
	:: outside == 0 && parked > 0 ->
		bell.word = bell.word | 1;
		keeperArmed = true;
#ifndef NO_HANDOVER_RECHECK
		progress(NOBODY)
#endif
	:: else
	fi
}

/* The calls come first, so that _pid numbers them from 0. */
active [CALLS] proctype call() {
	byte to, spins;
	bool begun;
	lock();
	if
	:: !done[_pid] -> progress(_pid)
	:: else
	fi;
	do
	:: done[_pid] -> break
	:: !done[_pid] && spins < SPINS ->
		begun = true;
		spins++;
		if
		:: keeperArmed -> keeperArmed = false; disarm(bell)
		:: else
		fi;
		outside++;
		unlock();
		lock();
		outside--;
		progress(_pid)
	:: !done[_pid] ->
		begun = true;
		isParked[_pid] = true;
		parked++;
		handOver();
		unlock();
		!isParked[_pid];
		lock()
	od;
#ifndef NO_HANDOVER_ON_RETURN
	if
	:: begun -> handOver()
	:: else
	fi;
#endif
	unlock()
}

active proctype keeper() {
	byte to, ticket;
	do
	:: lock();
#ifdef NO_KEEPER_RECHECK
		progress(NOBODY);
#endif
		keeperArmed = (outside == 0 && parked > 0);
		if
		:: keeperArmed -> arm(bell, ticket)
		:: else -> disarm(bell); ticket = bell.word
		fi;
#ifndef NO_KEEPER_RECHECK
		progress(NOBODY);
#endif
		unlock();
		lieDown(bell, ticket);
end:		!bell.asleep
	od
}

active proctype peer() {
	byte i;
	for (i : 0 .. CALLS - 1) {
		lane ! i;
		ring(bell)
	}
}
