//go:build cluster && linux

package cluster

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// No node joins the API server, so this shows only that the manifest is valid.
func TestAnAPIServerAcceptsTheDocumentedManifest(t *testing.T) {
	manifest := documentedManifest(t)
	kubectl := startAPIServer(t)
	create := func(manifest string, flags ...string) *run {
		return kubectl(append(words("create --validate=strict -f", fileOf(t, manifest)), flags...)...)
	}

	// These show that the server does judge a field's name, and its value.
	create(strings.Replace(manifest, "subdomain:", "subDomain:", 1), "--dry-run=server").fails(`unknown field "[^"]*subDomain"`)
	create(strings.Replace(manifest, "Indexed", "Numbered", 1), "--dry-run=server").fails(`Unsupported value: "Numbered"`)

	// A warning would add a line.
	if got, want := create(manifest).succeeds(), "service/solver created\njob.batch/solver created\n"; got != want {
		t.Errorf("kubectl printed %q, want %q", got, want)
	}
}

func documentedManifest(t *testing.T) string {
	page, err := os.ReadFile("../../../docs/hosts.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, -1)
	if len(blocks) != 1 {
		t.Fatalf("the page has %d blocks of YAML, want 1", len(blocks))
	}
	return string(blocks[0][1])
}

// startAPIServer runs one on the loopback of the tests' own network, until the test ends.
func startAPIServer(t *testing.T) (kubectl func(args ...string) *run) {
	const token, store = "for-tests-only", "http://127.0.0.1:2379"
	home := t.TempDir()
	key := filepath.Join(home, "key")
	start(t, words("ssh-keygen -q -t ecdsa -m PEM -f", key, "-N", "")).succeeds()
	start(t, []string{fromConda("etcd"), "--data-dir=" + filepath.Join(home, "etcd"),
		"--listen-client-urls=" + store, "--advertise-client-urls=" + store})
	server := start(t, []string{fromConda("kube-apiserver"), "--etcd-servers=" + store,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--cert-dir=" + home, "--token-auth-file=" + fileOf(t, token+",tester,1,system:masters\n"),
		"--service-cluster-ip-range=203.0.113.0/24", "--service-account-issuer=https://127.0.0.1",
		"--service-account-key-file=" + key, "--service-account-signing-key-file=" + key})

	kubectl = func(args ...string) *run {
		return start(t, append([]string{fromConda("kubectl"), "--kubeconfig=" + os.DevNull, "--cache-dir=" + home,
			"--server=https://127.0.0.1:6443", "--certificate-authority=" + filepath.Join(home, "apiserver.crt"),
			"--token=" + token}, args...))
	}
	for _, path := range []string{"/readyz", "/api/v1/namespaces/default"} {
		server.eventually(path, func() bool { return kubectl("get", "--raw", path).exitCode() == 0 })
	}
	return kubectl
}

// fileOf returns the path of a new file that holds text.
func fileOf(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
