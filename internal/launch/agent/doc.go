// Package agent runs the ranks of one host on the launcher's behalf. It decides
// nothing: it starts processes, relays what they say and do, and signals them.
//
// Even on the launcher's own machine the agent is a separate process, in its own
// session. So it outlives a launcher that is killed outright, sees the link close,
// and removes the ranks. It adopts their orphans too, which is how it finds every
// descendant, whatever process group or session that has moved to.
package agent
