package chaos

import (
	"crypto/rand"
	"strconv"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func TestMain(m *testing.M) {
	jobtest.Main(m, map[string]func(){"chaos": chaosRank, "death": deathRank, "loss": lossRank, "shrink": shrinkRank, "recover": recoverRank})
}

// start runs a rank program, and returns shmrun, or else each rank.
func (p plan) start(t testing.TB, program ...string) (jobs []*jobtest.Job) {
	if testing.Short() {
		t.Skip("needs real processes")
	}
	env := []string{job.EnvEncrypt + "=" + job.Switch(p.Encrypt)}
	if !p.SingleCopy {
		env = append(env, job.EnvSingleCopy+"=off")
	}
	add := func(job *jobtest.Job, more ...string) {
		job.Env = append(append(job.Env, env...), more...)
		jobs = append(jobs, job.Start())
	}
	size, hosts := strconv.Itoa(len(p.Layout)), strings.Split(p.Layout, "")
	if !p.ByHand {
		args := []string{"-n", size}
		if p.KeepGoing {
			args = append(args, "-keep-going")
		}
		if !p.oneHost() {
			args = append(args, "-simulate", "-H", strings.Join(hosts, ","))
		}
		add(jobtest.Command(t, append(append(args, jobtest.Self()), program...)...))
		return jobs
	}
	env = append(env, job.EnvSize+"="+size, job.EnvAddr+"="+jobtest.ReservePort(t), job.EnvSecret+"="+rand.Text(), job.EnvIface+"=127.0.0.0/8")
	for rank, host := range hosts {
		add(jobtest.Launcher(t, jobtest.Self(), program...), job.EnvRank+"="+strconv.Itoa(rank), job.EnvHost+"="+host)
	}
	return jobs
}

func require(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
