// Package link is the one way in which ranks connect, whether to start a job, to
// carry messages between hosts or to meet another job. It dials, admits,
// proves the job's secret, encrypts, and carries frames.
//
// Connections are made with the net package. Those for messages are then handed
// to a Poller, whose streams never block: a waiting rank polls them itself,
// which saves the scheduler's round trip for each message. Only such a
// connection is called a link, and a Network is all of a rank's.
package link
