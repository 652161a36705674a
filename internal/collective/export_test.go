package collective

// StallLocked does what a tick does for a large pending collective that has waited long.
func (c *Comm) StallLocked() { c.context.runner.StalledLocked() }

// AnsweredLocked reports whether its question has been answered.
func (c *Comm) AnsweredLocked() bool { return c.context.question.answered }
