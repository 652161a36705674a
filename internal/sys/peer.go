package sys

import "errors"

// UnknownUser is the id of a peer that may be anyone. It is no process's own.
const UnknownUser = -1

// ErrUnknownUser explains the refusal of an [UnknownUser].
var ErrUnknownUser = errors.New("this user namespace hides which user the other end is: map this user to an id other than nobody's, as unshare -c does")
