//go:build cluster && linux

package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// dirVariable is set once the tests are inside their namespaces.
const dirVariable = "SHMCOMM_TEST_CLUSTER"

// dir holds the programs, and the daemons' settings and logs.
var dir = os.Getenv(dirVariable)

// Remote hosts need these by their full paths; shmrun is on the PATH.
var cg, probe, farm = inDir("cg"), inDir("probe"), inDir("farm")

func inDir(name string) string { return filepath.Join(dir, name) }

// condaVariable names the folder that holds the packages from conda-forge. It is
// kept off the PATH, where its mpirun would hide Debian's.
const condaVariable = "SHMCOMM_TEST_CONDA"

func fromConda(program string) string { return filepath.Join(os.Getenv(condaVariable), "bin", program) }

func TestMain(m *testing.M) {
	inside := dir != ""
	prepare := buildAndIsolate
	if inside {
		prepare = buildNetwork
	}
	if err := prepare(); err != nil {
		fmt.Fprintln(os.Stderr, "clustertest:", err)
		os.Exit(1)
	}
	if inside {
		m.Run()
	}
}

// buildAndIsolate runs the tests again in new namespaces. When they end, the
// kernel ends every daemon with them.
func buildAndIsolate() error {
	if !filepath.IsAbs(os.Getenv(condaVariable)) {
		return fmt.Errorf("set %s to the absolute path of the conda-forge packages that .ci/run lists", condaVariable)
	}
	dir, err := os.MkdirTemp("", "cluster")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := shell(`go build -tags cluster -o "$1" ../../../cmd/shmrun ../../../examples/cg ./probe ./farm`, dir); err != nil {
		return err
	}
	// The shell stays as process 1, to reap orphans.
	isolate := []string{"--net", "--mount", "--uts", "--pid", "--mount-proc", "--kill-child", "bash", "-c", `"$@"; exit`, "init"}
	cmd := exec.Command("unshare", append(isolate, os.Args...)...)
	cmd.Env = append(os.Environ(), dirVariable+"="+dir, "PATH="+dir+":"+os.Getenv("PATH")+":/usr/sbin:/sbin")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

// The tests run on "head", which a bridge joins to these.
var hosts = []string{"a", "b", "c"}

// buildNetwork gives each host a docker0 first, with the same address on all.
func buildNetwork() error {
	return shell(`
		mount -t tmpfs tmpfs /run
		hostname head
		printf '127.0.0.1 localhost\n192.0.2.254 head\n' >/run/hosts
		mount --bind /run/hosts /etc/hosts
		echo 'nameserver 127.0.0.1' >/run/resolv.conf
		if [ -e /etc/resolv.conf ]; then mount --bind /run/resolv.conf /etc/resolv.conf; fi
		ip link set lo up
		ip link add lan type bridge
		ip address add 192.0.2.254/24 dev lan
		ip link set lan up
		n=0
		for host; do
			n=$((n+1))
			echo "192.0.2.$n $host" >>/run/hosts
			ip netns add $host
			ip -n $host link add docker0 type bridge
			ip -n $host address add 198.51.100.1/24 dev docker0
			ip link add to-$host type veth peer eth0 netns $host
			ip link set to-$host master lan up
			ip -n $host address add 192.0.2.$n/24 dev eth0
			for link in lo docker0 eth0; do ip -n $host link set $link up; done
		done`, hosts...)
}

func shell(script string, args ...string) error {
	out, err := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w in:\n%s\n%s", err, strings.TrimSpace(script), out)
	}
	return nil
}

// on makes a command run in a host's network. Its host name stays "head".
func on(host string, command ...string) []string {
	return append([]string{"nsenter", "--net=/run/netns/" + host}, command...)
}
