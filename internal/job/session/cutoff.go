package session

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/job"
)

func (s *session) keepsGoing() bool { return s.launcher.flag(job.EnvKeepGoing) != "" }

// cutOff reports whether the job keeps going and the network may have parted this
// rank from it. The two sides then take each other for dead, and rank 0's is the job.
func (s *session) cutOff(err error) bool {
	if !s.keepsGoing() || s.job.Rank == 0 {
		return false
	}
	world, blame := s.world.Group(), fault.BlamedIn(s.job.ID, err)
	return world.CutOffFrom(0) || blame != fault.Nobody && errors.Is(err, fault.ErrPeerGone) && world.CutOffFrom(blame)
}

// failAlone exits with neither a report nor an abort, since either would end the job.
func (s *session) failAlone(err error) {
	time.Sleep(AbortGrace) // if rank 0 has really died, shmrun names it and ends this rank meanwhile
	fmt.Fprintf(os.Stderr, "%s: rank %d: %v\n", filepath.Base(os.Args[0]), s.job.Rank, err)
	s.launcher.stopRecording()
	os.Exit(exitFailure)
}
