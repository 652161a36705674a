package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func init() {
	programs["dying-leader"] = dyingLeader
	programs["exit-if-init-fails"] = func() {
		if _, err := comm.Init(context.Background()); err != nil {
			os.Exit(1)
		}
	}
}

// dyingLeader leads its host as package boot would, as far as its first guest's
// hello or, if asked, the welcome. It then dies in slow motion: the kernel closes
// a killed process's sockets some time before its parent learns of the death.
func dyingLeader() {
	secret, listening, welcomes := os.Getenv("SHMCOMM_SECRET"), os.Args[1], os.Args[2] == "true"
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %#v", os.Geteuid(), []any{secret, os.Getenv("SHMCOMM_HOST"), os.Getenv("SHMCOMM_ADDR")}))
	l, err := link.ListenLocal(fmt.Sprintf("@shmcomm-%x", sum[:16]))
	if err != nil {
		panic(err)
	}
	os.WriteFile(listening, nil, 0o600)
	server := link.Server{
		SecretOf: func(link.Identity) (link.Secret, bool) { return link.Secret{Text: secret}, true },
		Admitted: func(conn net.Conn, _ link.Identity) {
			conn.Read(make([]byte, 1))
			if welcomes {
				body := fmt.Sprintf(`{"Welcome":{"Secret":%q}}`, secret)
				conn.Write(append([]byte{byte(len(body)), 0, 0, 0}, body...))
			}
			l.Close()
			conn.Close()
		},
	}
	server.Serve(l)
	time.Sleep(100 * time.Millisecond)
	syscall.Kill(os.Getpid(), syscall.SIGKILL)
}

func TestALeaderKilledDuringStartUpIsNamed(t *testing.T) {
	for _, welcomes := range []bool{false, true} {
		for _, guest := range []string{"hello", "exit-if-init-fails"} {
			t.Run(fmt.Sprintf("welcomes=%v/%s", welcomes, guest), func(t *testing.T) {
				// Without PMI the ranks meet by a secret that the test can choose.
				script := fmt.Sprintf(`unset PMI_FD; export SHMCOMM_ADDR=unused SHMCOMM_SECRET=known-to-the-test-$PPID
					[ $r = 1 ] || exec "$0" dying-leader "$1" %v
					until [ -e "$1" ]; do sleep 0.01; done; exec "$0" %s`, welcomes, guest)
				args := append(sh(flags("-n", "2"), script), jobtest.Self(), filepath.Join(t.TempDir(), "listening"))
				jobtest.Run(t, args...).Ended(t, 137, "shmrun: rank 0 was killed by SIGKILL")
			})
		}
	}
}
