/* shm/doorbell.go over a futex. Each statement is one atomic operation.
 *
 * A sleep here has no timeout and never ends early, so a lost wake-up shows as
 * a deadlock. A bell has one sleeper.
 */

typedef Doorbell {
	byte word; /* counts wakes in steps of two; its lowest bit is armed */
	bool asleep
}

inline arm(bell, ticket) {
	d_step { bell.word = bell.word | 1; ticket = bell.word }
}

inline disarm(bell) {
	if
	:: bell.word & 1 -> bell.word = bell.word & 254
	:: else
	fi
}

/* The kernel compares the word and queues the sleeper in one step. The caller
 * then blocks on !bell.asleep. */
inline lieDown(bell, ticket) {
	d_step { bell.asleep = (bell.word == ticket); ticket = 0 }
}

inline wake(bell) {
	d_step { assert(bell.word < 254); bell.word = (bell.word & 254) + 2 };
	bell.asleep = false
}

inline ring(bell) {
	if
	:: bell.word & 1 -> wake(bell)
	:: else
	fi
}
