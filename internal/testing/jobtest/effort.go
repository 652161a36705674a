package jobtest

import (
	"os"
	"testing"
)

// envThorough asks for the heavy remainder that plain "go test" leaves out.
const envThorough = "SHMCOMM_TEST_THOROUGH"

// Thorough is whether tests should do all their work, however long it takes.
func Thorough() bool { return os.Getenv(envThorough) != "" }

// Rounds returns how often to repeat something: quick, or thorough if that was asked for.
func Rounds(quick, thorough int) int {
	if Thorough() {
		return thorough
	}
	return quick
}

// SkipUnlessThorough leaves a heavy test to the thorough run.
func SkipUnlessThorough(t testing.TB) {
	t.Helper()
	if !Thorough() {
		t.Skip("heavy; set " + envThorough + "=1")
	}
}

// Thinning is the factor by which a test should cut its work.
func Thinning() int {
	switch {
	case Race || testing.Short():
		return 10
	case Thorough():
		return 1
	}
	return 5
}
