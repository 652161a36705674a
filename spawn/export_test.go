package spawn

var CauseWait, KillDelay = &causeWait, &killDelay
