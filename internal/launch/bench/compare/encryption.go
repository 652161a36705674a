package compare

// No MPI encrypts, so a row over TCP compares either our default with theirs or
// like with like. Every format says which.

// heading is the setting's title, and who encrypts in it.
func (s setting) heading() string {
	switch {
	case s.encrypt:
		return s.title + ": shmcomm encrypted, MPI in clear"
	case s.networked():
		return s.title + ": all in clear"
	}
	return s.title
}

// mark follows the name of each of the setting's rows, and note explains it.
func (s setting) mark() (mark, note string) {
	switch {
	case s.encrypt:
		return "(encrypted)", "In rows marked encrypted, shmcomm uses TLS and every MPI sends in clear; -encrypt=false compares like with like"
	case s.networked():
		return "(clear)", "In rows marked clear, nobody encrypts; by default shmcomm would, and no MPI does"
	}
	return "", ""
}
