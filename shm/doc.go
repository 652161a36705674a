// Package shm is the bottom layer of shmcomm: bytes moving between processes
// on one Linux host. It knows nothing of ranks or types, and most programs
// want package comm instead.
//
// [Listen] and [Dial] give a [net.Conn] between two processes of one user that
// were started separately. They see to meeting, waiting and a peer's death. The
// rest of the package is the parts, for a program that does all that itself.
//
// A [Segment] is memory that several processes map. A ring, laid over part of
// it, carries records from a [Writer] to a [Reader] without locks or system
// calls. A [Doorbell] lets the reader sleep while the ring is empty.
//
// Rings and doorbells work over any aligned memory, and all zeros is their
// starting state.
package shm
