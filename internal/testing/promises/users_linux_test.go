package promises

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/join"
	"github.com/shmcomm/shmcomm/shm"
)

const (
	envName = "PROMISES_TEST_NAME"
	envRole = "PROMISES_TEST_ROLE"
)

// userNamespaces are those in which this user has the id that Linux gives every unmapped one.
var userNamespaces = map[string][]syscall.SysProcIDMap{
	"unmapped": nil,
	"nobody":   {{ContainerID: 65534, HostID: os.Geteuid(), Size: 1}},
}

// inUserNamespace starts a command in a new one, or skips the test.
func inUserNamespace(t *testing.T, users []syscall.SysProcIDMap, env []string, command ...string) *jobtest.Job {
	needsProcesses(t)
	probe := exec.Command("true")
	probe.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER, UidMappings: users}
	if err := probe.Run(); err != nil {
		t.Skip("cannot make a user namespace:", err)
	}
	job := jobtest.Launcher(t, command[0], append(command[1:], only(t)...)...)
	if job.SysProcAttr == nil {
		job.SysProcAttr = new(syscall.SysProcAttr)
	}
	job.SysProcAttr.Cloneflags, job.SysProcAttr.UidMappings = unix.CLONE_NEWUSER, users
	job.Env = append(append(job.Env, env...), envChild+"=1", "SHMCOMM_IFACE=127.0.0.0/8")
	return job.Start()
}

// Both ends are in truth one user, which needs no root. Neither can tell that from two.
func TestAPeerThatMayBeAnyUserIsRefused(t *testing.T) {
	for kind, users := range userNamespaces {
		t.Run(kind, func(t *testing.T) {
			if isChild {
				beUnknownUser(t.Context(), os.Getenv(envName))
			}
			name := envName + "=@shmcomm-test-" + rand.Text()
			server := inUserNamespace(t, users, []string{name, envRole + "=server"}, jobtest.Self())
			server.Await("listening", 1)
			inUserNamespace(t, users, []string{name}, jobtest.Self()).Wait().Succeeded(t)
		})
	}
}

func beUnknownUser(ctx context.Context, name string) {
	if os.Getenv(envRole) == "server" {
		beRank(func(r *rank) {
			defer must(shm.Listen(name)).Close()
			port := must(join.Open(r.world))
			defer port.Close()
			ok(port.Publish(name))
			fmt.Println("listening")
			<-r.ctx.Done()
		})
	}
	_, err := shm.Dial(ctx, name)
	fails(err, os.ErrPermission, "user namespace")
	// Lookup reports a refusal only when its context ends, which may be before it has asked at all.
	for limit := time.Millisecond; ; limit *= 2 {
		brief, cancel := context.WithTimeout(ctx, limit)
		_, err = join.Lookup(brief, name)
		cancel()
		if fails(err, context.DeadlineExceeded); errors.Is(err, link.ErrStranger) || limit > 10*time.Second {
			break
		}
	}
	fails(err, link.ErrStranger, "was refused")
	os.Exit(0)
}

func TestProcessesOfOneUserNamespaceStillMeet(t *testing.T) {
	pair := must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
	pidfd, err := unix.GetsockoptInt(pair[0], unix.SOL_SOCKET, unix.SO_PEERPIDFD)
	unix.Close(pair[0])
	unix.Close(pair[1])
	if err != nil {
		t.Skip("needs Linux 6.5:", err)
	}
	unix.Close(pidfd)
	for kind, users := range userNamespaces {
		t.Run(kind, func(t *testing.T) {
			if isChild {
				beRank(func(r *rank) {
					name := os.Getenv(envName)
					if r.id == 0 {
						defer must(shm.Listen(name)).Close()
					}
					r.barrier()
					ok(must(shm.Dial(r.ctx, name)).Close())
					r.barrier()
				})
			}
			env := []string{envName + "=@shmcomm-test-" + rand.Text()}
			inUserNamespace(t, users, env, jobtest.Shmrun(t), "-n", "3", jobtest.Self()).Wait().Succeeded(t)
		})
	}
}
