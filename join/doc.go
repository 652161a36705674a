// Package join brings two separately started jobs together.
//
// One rank of the server opens a [Port], and gives out its address or
// publishes it under a name. Then the server's ranks call [Accept] and the
// client's call [Connect]. Both get a [Bridge], whose communicator holds the
// ranks of both sides and takes every message and collective.
//
// The two jobs talk over TCP, even on one host, under TLS unless both have
// SHMCOMM_ENCRYPT=off. If just one has, Connect fails and Accept waits on.
// An abort stays within its own job: the other sees its ranks go.
package join
