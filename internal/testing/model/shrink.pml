/* The agreement of internal/member/agreement.go. Any rank may go at any moment, even
   one that has decided, and each other rank learns of that in its own time.

   A tree is modelled by what it does to a wave: a proposal reaches each member at any
   later time, also after its root has gone and a later root's has come. The count
   changes no decision, and is left out.

   NO_ROOT_CHECK    a member holds whichever proposal came last
   NO_HELD          a root proposes afresh, whatever it holds
   NO_WATCH         the decision passes only to and from roots */

#define N 4
#define NONE 0 /* a proposal is one more than the root that made it up */

bool gone[N];
byte held[N], heldRoot[N], decided[N];
byte proposed[N];           /* by each root */
byte reached[N];            /* a bit for each member that a root's wave has come to */
byte answered[N];           /* and for each that holds it */
byte first;                 /* decision */

#define BIT(m) (1 << (m))
#define OVER(r, m) (m <= r || gone[m] || answered[r] & BIT(m))
#define BELOW(m) (m >= me || gone[m])

inline decide(value) {
	decided[me] = value;
	if
	:: first == NONE -> first = value
	:: else -> assert(first == decided[me])
	fi
}

#ifdef NO_ROOT_CHECK
#define OUTDATED(r) false
#else
#define OUTDATED(r) (r < heldRoot[me])
#endif

inline take(r) {
	reached[r] = reached[r] | BIT(me);
	if
	:: OUTDATED(r)
	:: else -> held[me] = proposed[r]; heldRoot[me] = r; answered[r] = answered[r] | BIT(me)
	fi
}

#define COMES(r) (r < me && proposed[r] != NONE && !(reached[r] & BIT(me)))

/* The decision passes to the member that watches a rank, and between a root and any member. */
#ifdef NO_WATCH
#define WATCHES(m) false
#else
#define WATCHES(m) (m < me && (m + 1 >= me || gone[m + 1]) && (m + 2 >= me || gone[m + 2]))
#endif
#define TELLS(m) (!gone[m] && decided[m] != NONE && (WATCHES(m) || proposed[m] != NONE || proposed[me] != NONE))

#define UNDECIDED (!gone[me] && decided[me] == NONE)

active [N] proctype rank() {
	byte me = _pid;
	do
	:: !UNDECIDED -> break
	:: atomic { UNDECIDED && proposed[me] == NONE && BELOW(0) && BELOW(1) && BELOW(2) ->
#ifndef NO_HELD
		proposed[me] = (held[me] != NONE -> held[me] : me + 1);
#else
		proposed[me] = me + 1;
#endif
		held[me] = proposed[me]; heldRoot[me] = me }
	:: atomic { UNDECIDED && proposed[me] != NONE && OVER(me, 1) && OVER(me, 2) && OVER(me, 3) -> decide(proposed[me]) }
	:: atomic { UNDECIDED && COMES(0) -> take(0) }
	:: atomic { UNDECIDED && COMES(1) -> take(1) }
	:: atomic { UNDECIDED && COMES(2) -> take(2) }
	:: atomic { UNDECIDED && TELLS(0) -> decide(decided[0]) }
	:: atomic { UNDECIDED && TELLS(1) -> decide(decided[1]) }
	:: atomic { UNDECIDED && TELLS(2) -> decide(decided[2]) }
	:: atomic { UNDECIDED && TELLS(3) -> decide(decided[3]) }
	od
}

/* It may stop at any time, so no rank can count on a death to end its wait. */
active proctype reaper() {
	do
	:: gone[0] = true
	:: gone[1] = true
	:: gone[2] = true
	:: gone[3] = true
	:: break
	od
}
